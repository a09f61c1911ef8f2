"""Nothing that is added at the end of a conversation spoils what the KV cache holds of its start."""

import statistics

import pytest

from scripts.benchmarks.conversation import DIALECTS, cached_shares
from tests.architectures import template_of
from tests.scripted import CHATML, Says, tagged
from tests.servers import scripted_server

DOCUMENT = {"role": "user", "content": "A long text. " * 40}
REPLY, MORE = {"role": "assistant", "content": "12"}, {"role": "user", "content": "And now?"}


@pytest.fixture(scope="module", params=["chatml", "HuggingFaceTB-SmolLM3-3B", "Qwen3.5-4B"])
def server(request):
    template = CHATML if request.param == "chatml" else template_of(request.param)
    with scripted_server(tagged(), Says("1"), template=template, context=16384, chunk=4096) as server:
        yield server


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_turn_of_a_tool_conversation_finds_the_last_one_cached(server, dialect):
    shares = cached_shares(server.http, dialect)
    assert statistics.mean(shares) > 0.9
    # At each new question, Qwen's template itself takes the thought's tags out of the last call.
    assert min(shares) > (0.85 if "multi_step_tool" in server.backend.info.chat_template else 0.9)


def test_a_late_system_message_is_seen_where_it_was_put(server):
    server.chat([DOCUMENT, REPLY, {"role": "developer", "content": "Be brief."}, MORE], max_tokens=1)
    seen = server.backend.text()
    assert seen.rindex("A long text") < seen.index("Be brief.") < seen.index("And now?")


def test_a_schemas_hint_stays_on_the_message_that_first_had_it(server):
    fields = {"regex": "[0-9]{2}", "max_tokens": 1}
    first = server.chat([DOCUMENT], **fields)["usage"]["prompt_tokens"]
    second = server.chat([DOCUMENT, REPLY, MORE], **fields)["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert second > 0.95 * first
    assert server.backend.text().count("[0-9]{2}") == 1
    server.chat([DOCUMENT, REPLY, MORE], cache_prompt=False, **fields)
    assert "[0-9]{2}\n\nAnd now?" in server.backend.text()
