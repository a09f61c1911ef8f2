"""Each limit admits what is at it, and names itself past it. scripts/trials/limits.py tries them at full size."""

import asyncio
import json
import threading

import pytest

from tests.scripted import Continues, tagged
from tests.servers import scripted_server
from thinkstrict.errors import RequestError
from thinkstrict.runtime import limits as runtime_limits
from thinkstrict.runtime.compiling import compiled
from thinkstrict.server import limits

CHAT = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
ROUTE = "/v1/chat/completions"


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), Continues("Hi")) as server:
        yield server


def padded(size):
    return json.dumps(CHAT).ljust(size).encode()


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_is_limited_whether_or_not_it_announces_its_size(server, chunked):
    at, past = (
        server.http.post(ROUTE, content=iter([padded(size)]) if chunked else padded(size))
        for size in (limits.BODY_BYTES, limits.BODY_BYTES + 1)
    )
    assert (at.status_code, past.status_code) == (200, 413)
    assert "16,777,216 bytes" in past.text


@pytest.mark.parametrize(
    ("fields", "limit", "status", "named"),
    [
        (lambda n: {"metadata": nested(n - 1)}, limits.JSON_DEPTH, 400, "200 levels"),
        (lambda n: {"metadata": [0] * (n - 10)}, limits.JSON_VALUES, 413, "250,000 JSON values"),
        (lambda n: {f"x{each}": 1 for each in range(n - 3)}, limits.FIELDS, 413, "256 fields"),
        (lambda n: {"json_schema": {"title": "x" * (n - 12)}}, runtime_limits.CONSTRAINT_BYTES, 413, "2,097,152 bytes"),
        (lambda n: {"n": n}, 64, 400, "n: Input should be less than or equal to 64"),
    ],
    ids=["nesting", "values", "fields", "schema", "n"],
)
def test_a_request_at_a_limit_is_served_and_one_past_it_is_told_which(server, fields, limit, status, named):
    assert server.post(max_tokens=1, schema_in_prompt=False, **fields(limit)).status_code == 200
    assert named in server.refusal(status=status, schema_in_prompt=False, **fields(limit + 20))


def test_commas_and_quotes_in_a_text_are_not_counted_as_values(server):
    assert server.post(max_tokens=1, metadata='",[{\\' * limits.JSON_VALUES).status_code == 200


def test_a_schema_sent_as_text_has_the_same_limits(server):
    assert "json_schema is nested deeper" in server.refusal(json_schema="[" * 100_000)
    assert "JSON values" in server.refusal(status=413, json_schema=json.dumps({"enum": [0] * 300_000}))


def test_tools_are_limited_in_number_and_in_size(server):
    many = [{"function": {"name": f"t{n}"}} for n in range(limits.TOOLS + 1)]
    large = [{"function": {"name": name, "parameters": {"title": "x" * (1 << 20)}}} for name in "ab"]
    assert "1,024 tools" in server.refusal(status=413, tools=many)
    assert "2,097,152 bytes" in server.refusal(status=413, tools=large)


def test_messages_are_limited_in_number(server):
    assert "10,000 messages" in server.refusal(CHAT["messages"] * (limits.MESSAGES + 1), status=413)


def test_a_prompt_far_past_the_context_is_refused_untokenised(server):
    assert "characters, far more than fit" in server.refusal("word " * 100_000)


def test_a_refusal_does_not_echo_a_huge_input(server):
    assert len(server.refusal(response_format={"type": "x" * 100_000})) < 2100


def test_a_full_queue_refuses_until_a_request_has_left(monkeypatch):
    monkeypatch.setattr(runtime_limits, "QUEUED_CHOICES", 3)
    with scripted_server(tagged(), Continues("la" * 1500)) as server:
        server.engine.pause = 0.05
        with server.http.stream("POST", ROUTE, json=CHAT | {"stream": True, "n": 2, "max_tokens": 1500}):
            assert server.post(max_tokens=1).status_code == 200
            refused = server.post(max_tokens=1, n=2)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert "limit of 3 choices" in refused.text
        assert any(server.post(max_tokens=1, n=3).status_code == 200 for _ in range(1000))


@pytest.mark.parametrize("why", ["time", "client"])
def test_compiling_really_ends_and_leaves_the_event_loop_free(monkeypatch, why):
    monkeypatch.setattr(runtime_limits, "COMPILE_SECONDS", 0.05 if why == "time" else 1e9)
    begun, ended = threading.Event(), threading.Event()

    def endless():
        begun.set()
        try:
            while True:
                sum(range(100))
        finally:
            ended.set()

    async def scenario():
        slow = asyncio.create_task(compiled(endless))
        await asyncio.to_thread(begun.wait)
        assert await compiled(lambda: "beside it") == "beside it"
        if why == "client":
            slow.cancel()
        await slow

    with pytest.raises(RequestError if why == "time" else asyncio.CancelledError):
        asyncio.run(scenario())
    assert ended.wait(120)


def test_a_constraint_past_the_compile_time_is_a_400_that_names_it(server, monkeypatch):
    monkeypatch.setattr(runtime_limits, "COMPILE_SECONDS", 0.0)
    monkeypatch.setattr("thinkstrict.runtime.compiling._LOOK_EVERY", 0.001)
    slow = "root ::= " + " | ".join(f'"item {n}"' for n in range(30_000))
    assert "compiling this request passed the limit" in server.refusal(grammar=slow)
