import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.architectures import tiny_model
from tests.scripted import CHATML
from tests.servers import real_server

MODELS = """
default = "plain"

[models.plain]
sources = [{{ path = "{model}" }}]
ctx = 512
chat_template = "plain.jinja"

[models.thinker]
sources = [{{ path = "{model}" }}]
ctx = 512
chat_template = "{template}"
budget = 2

[models.broken]
sources = [{{ path = "broken.gguf" }}]

[models.absent]
sources = [{{ path = "absent.gguf" }}]
"""


@pytest.fixture(scope="module")
def server(thinking_template, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "models.toml").write_text(MODELS.format(model=tiny_model("qwen3"), template=thinking_template))
    (home / "plain.jinja").write_text(CHATML)
    (home / "broken.gguf").write_bytes(b"GGUF and no more")
    with real_server("--threads", 1, env=os.environ | {"THINKSTRICT_HOME": str(home)}) as server:
        yield server


def loaded(server):
    return server.http.get("/health").json()["model"]


def test_the_models_on_offer_are_those_that_are_present(server):
    assert {model.id for model in server.openai.models.list()} == {"plain", "thinker", "broken"}


@pytest.mark.parametrize("name", ["gpt-4o", "absent"])
def test_any_other_name_gets_the_loaded_model_with_a_note(server, name):
    before = loaded(server)
    reply = server.chat(model=name, max_tokens=1)
    assert reply["model"] == before == loaded(server)
    assert reply["thinkstrict"]["notes"] == [f"no model named {name!r} is on this machine, so {before} answered"]


def test_a_swap_waits_for_the_requests_in_flight_and_brings_the_other_models_settings(server):
    messages = [{"role": "user", "content": "Count."}]
    body = {"model": "plain", "messages": messages, "stream": True, "draft": False}
    body |= {"regex": "[0-9]{400}", "schema_in_prompt": False}
    sent = threading.Event()

    def swap():
        sent.set()
        return server.chat(model="thinker", max_tokens=6)

    with server.http.stream("POST", "/v1/chat/completions", json=body) as stream, ThreadPoolExecutor(1) as pool:
        swapping = pool.submit(swap)
        sent.wait()
        chunks = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {")]
    assert {chunk["model"] for chunk in chunks} == {"plain"}
    assert chunks[-1]["choices"][0]["finish_reason"] == "stop"
    assert chunks[-1]["thinkstrict"]["thought_ended_by"] is None
    assert swapping.result()["model"] == loaded(server) == "thinker"
    assert swapping.result()["thinkstrict"]["thought_ended_by"] is not None
    assert len(server.process.children()) == 1


def test_a_model_that_does_not_load_leaves_the_last_one_serving(server):
    before = loaded(server)
    assert "broken did not load" in server.refusal(model="broken", status=503)
    assert server.chat(max_tokens=1)["model"] == before
