"""Gives each test an empty home, an empty Hugging Face cache and a hub of its own."""

import threading

import pytest
from huggingface_hub import constants

from tests.models.mock_hub import MockHub


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("THINKSTRICT_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.005}, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hf"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


@pytest.fixture
def put_in_hub_cache(tmp_path):
    def put(repo, file, content):
        folder = tmp_path / "hf" / f"models--{repo.replace('/', '--')}"
        for path, data in ((folder / "refs/main", b"0" * 40), (folder / "snapshots" / ("0" * 40) / file, content)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return path

    return put
