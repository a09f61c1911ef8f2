"""What worked with a release works now. Each folder here has a release's public names, and files as it stored them."""

import importlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from scripts.launch import COMMAND
from tests.scripted import OPENS_THOUGHT, Continues, tagged
from tests.servers import scripted_server
from thinkstrict.cli.commands import cli
from thinkstrict.models.catalog import load_catalog
from thinkstrict_tui.history import History

pytestmark = pytest.mark.parametrize(
    "release", [path.parent for path in Path(__file__).parent.glob("*/public-names.txt")], ids=lambda path: path.name
)

USER = [{"role": "user", "content": "Hi"}]
BODIES = {
    "/v1/chat/completions": {"messages": USER},
    "/v1/completions": {"prompt": "Hi"},
    "/v1/messages": {"messages": USER},
    "/v1/messages/count_tokens": {"messages": USER},
    "/v1/responses": {"input": "Hi"},
    "/runsync": {"input": {"prompt": "Hi"}},
    "/v1/grammar": {"regex": "a"},
    "/api/chat": {"messages": USER},
    "/api/generate": {"prompt": "Hi"},
    "/api/show": {"model": "scripted"},
}


def names(release):
    return [line.split() for line in (release / "public-names.txt").read_text().splitlines()]


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), Continues("a"), template=OPENS_THOUGHT) as server:
        yield server


def test_every_route_answers(release, server):
    routes = [name for name in names(release) if name[0] in ("GET", "POST", "DELETE") and len(name) == 2]
    assert routes
    for method, path in routes:
        response = server.http.request(method, path.format(id="gone"), json=BODIES.get(path))
        assert response.status_code == 200 or (response.status_code == 404 and "'gone'" in response.text), path


def test_every_field_is_still_read(release, server):
    """A field that is read refuses a value that nothing could mean. An unknown one is only listed as ignored."""
    fields = [name[1:] for name in names(release) if len(name) == 3]
    assert fields
    for path, field in fields:
        response = server.http.post(path, json=BODIES[path] | {field: [[1.5]]})
        assert response.status_code == 400, (path, field)
        message = response.text
        assert field in message and "is none that this server knows" not in message, (path, message)


def test_every_command_takes_its_flags(release):
    group = typer.main.get_command(cli)
    flags = [
        name for name in names(release) if name[-1].startswith("--") and name != ["doctor", "--url"]
    ]  # only its help said that
    assert flags
    for command, flag in flags:
        known = [each for option in group.commands[command].params for each in (*option.opts, *option.secondary_opts)]
        assert flag in [*known, "--help"], command


def test_every_python_name_is_public(release):
    dotted = [name[0].rpartition(".") for name in names(release) if len(name) == 1]
    assert dotted
    for package, _, name in dotted:
        module = importlib.import_module(package)
        assert name in module.__all__ and callable(getattr(module, name))


def test_its_models_toml_opens_whole(release):
    catalog = load_catalog(release / "models.toml")
    mine, shipped = catalog.resolve(None), catalog.resolve("smollm3-3b")
    if release.name == "61b3844":
        assert (shipped.settle, shipped.kv_type, mine.name, mine.gpu_layers, mine.mmproj) == (
            False,
            "q8_0",
            "mine",
            "auto",
            False,
        )
        assert list(map(str, mine.sources)) == [
            "me/mine-GGUF:Q8_0",
            "ollama:mine:4b",
            str(release / "weights/mine.gguf"),
        ]
        return
    assert (shipped.ctx, shipped.sampling.temperature, shipped.sampling.top_p) == (16384, 0.3, 0.95)
    assert (mine.name, mine.description, mine.ctx, mine.gpu_layers, mine.budget) == (
        "mine",
        "A user's own entry",
        2048,
        0,
        64,
    )
    assert (mine.thinking.open, mine.thinking.close) == ("<thinking>", "</thinking>")
    assert mine.sampling.model_dump(exclude_none=True) == {
        "temperature": 0.5,
        "top_k": 20,
        "top_p": 0.9,
        "min_p": 0.05,
        "repeat_penalty": 1.1,
    }
    assert [str(source) for source in mine.sources] == [
        str(release / "weights/mine.gguf"),
        "me/mine-GGUF/mine-Q4_K_M.gguf",
        "HuggingFaceTB/SmolLM2-135M-Instruct as Q8_0",
    ]


def test_its_chat_opens_whole(release):
    chat = History(release).open("chat")
    assert chat.model_dump(mode="json", exclude_unset=True) == json.loads((release / "chat.json").read_text("utf-8"))


def test_its_batch_resumes(release, small_model, tmp_path):
    output = Path(shutil.copy(release / "batch-output.jsonl", tmp_path))
    stored = output.read_bytes()
    job = ["--prompt", "Urgent? {text}", "--schema", "batch-schema.json", "--model", "smollm2-135m", "--threads", "1"]
    result = subprocess.run(
        [*COMMAND, "batch", "batch-input.csv", *job, "--output", output], cwd=release, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert output.read_bytes().startswith(stored)
    lines = [json.loads(line) for line in output.read_text("utf-8").splitlines()]
    assert [(line["row"], line["job"], line.keys()) for line in lines] == [
        (row, lines[0]["job"], lines[0].keys()) for row in (1, 2, 3, 4)
    ]
