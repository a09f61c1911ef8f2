import time

import pytest

import thinkstrict
from tests.cli.shop import repeats_the_question


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def server(shop_server):
    shop_server.backend.script, shop_server.engine.pause, shop_server.engine.ready = repeats_the_question, 0, True
    return shop_server


@pytest.fixture(params=["load", "connect"])
def model(request, server):
    """Every test runs both in the process and over HTTP."""
    if request.param == "load":
        yield server.model
    else:
        with thinkstrict.connect(server.url) as connected:
            yield connected


@pytest.fixture
def becomes_idle(server):
    def wait():
        for _ in range(1000):
            if not server.engine.scheduler.busy:
                return True
            time.sleep(0.01)
        return False

    return wait


@pytest.fixture
def endless(server):
    """A model that would go on thinking for over a minute."""

    def script(words, tokens, slot):
        logits = repeats_the_question(words, tokens, slot)
        if words.specials["</think>"] not in tokens:
            logits[words.spell(b"x")] = 200
        return logits

    server.backend.script, server.engine.pause = script, 0.02
