import pytest

from tests.scripted import OPENS_THOUGHT, Continues, tagged
from tests.servers import scripted_server
from tests.tui.driver import THOUGHT


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _in_colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(scope="module")
def _server():
    with scripted_server(tagged(), None, template=OPENS_THOUGHT, context=1 << 16, chunk=512, sees=True) as server:
        yield server


@pytest.fixture
def server(_server):
    """`server.says(answer)` sets the answer that the model wants, with a thought or without."""

    def says(answer, thought=THOUGHT):
        _server.backend.script = Continues(f"<think>\n{thought}\n</think>\n\n{answer}", answer)

    _server.says, _server.engine.pause = says, 0
    says("Four.")
    return _server
