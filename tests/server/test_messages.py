import json

import anthropic
import numpy as np
import pytest
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from pydantic import TypeAdapter

from tests.scripted import OPENS_THOUGHT, Continues, tagged
from tests.servers import scripted_server
from thinkstrict.prompt.call_format import OURS

ITEM = {"type": "object", "properties": {"item": {"enum": ["lamp", "desk"]}}, "required": ["item"]}
FORMAT = {"format": {"type": "json_schema", "schema": ITEM}}
TOOLS = [{"name": name, "input_schema": ITEM} for name in ("count", "order")]
COUNT, ORDER = ("count", '{"item": "lamp"}'), ("order", '{"item": "desk"}')
HELLO = [{"role": "user", "content": "Hello"}]
REQUEST = {"model": "any", "max_tokens": 400, "messages": HELLO}
THINK = {"type": "enabled", "budget_tokens": 100}
EVENT = TypeAdapter(RawMessageStreamEvent)


@pytest.fixture(scope="module")
def server():
    with (
        scripted_server(tagged(), None, template=OPENS_THOUGHT, chunk=4096) as server,
        anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as server.anthropic,
    ):
        yield server


def blocks(message):
    return [
        (each.name, json.dumps(each.input)) if each.type == "tool_use" else (each.type, getattr(each, each.type))
        for each in message.content
    ]


def send(server, *wanted, **fields):
    """A message, which the SDK's types admit, and which the SDK also puts together from the stream."""
    server.backend.script = Continues(*(f"<think>\nHm.\n</think>\n\n{each}" for each in wanted), *wanted)
    body = REQUEST | fields
    plain = Message.model_validate(server.http.post("/v1/messages", json=body).json())
    lines = server.http.post("/v1/messages", json=body | {"stream": True}).text.split("\n")
    events = [EVENT.validate_json(line[6:]) for line in lines if line.startswith("data: ")]
    assert [each.type for each in events] == [line[7:] for line in lines if line.startswith("event: ")]
    with server.anthropic.messages.stream(**REQUEST, extra_body=fields) as stream:
        streamed = stream.get_final_message()
    assert (blocks(streamed), streamed.stop_reason) == (blocks(plain), plain.stop_reason)
    assert streamed.usage.output_tokens == plain.usage.output_tokens
    return plain


@pytest.mark.parametrize(
    ("thinking", "shown", "thinks"),
    [
        (THINK, True, True),
        ({"type": "adaptive"}, True, True),
        (THINK | {"display": "omitted"}, False, True),
        (None, False, True),
        ({"type": "disabled"}, False, False),
    ],
)
def test_the_thought_comes_only_to_a_request_that_asks_for_it(server, thinking, shown, thinks):
    message = send(server, '{"item": "sofa"}', COUNT[1], thinking=thinking, output_config=FORMAT)
    assert blocks(message) == [("thinking", "Hm.")] * shown + [("text", COUNT[1])]
    assert (message.stop_reason, bool(message.thinkstrict["thought_ended_by"])) == ("end_turn", thinks)


def test_a_prefill_is_continued_under_the_constraint(server):
    messages = [*HELLO, {"role": "assistant", "content": [{"type": "text", "text": '{"item": "d'}]}]
    assert blocks(send(server, COUNT[1], messages=messages, output_config=FORMAT)) == [("text", 'esk"}')]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"type": "auto"}, [("text", "Well."), COUNT, ORDER]),
        ({"type": "any", "disable_parallel_tool_use": True}, [COUNT]),
        ({"type": "tool", "name": "order"}, [ORDER]),
    ],
)
def test_each_call_is_a_block_and_the_choice_of_tools_is_enforced(server, choice, expected):
    both = OURS.write([COUNT, ORDER])
    message = send(server, f"Well.{both}", both, OURS.write([ORDER]), tools=TOOLS, tool_choice=choice)
    assert (blocks(message), message.stop_reason) == (expected, "tool_use")


def test_a_reply_and_its_tools_result_come_back_and_all_reach_the_model(server):
    content = [each.to_dict() for each in send(server, OURS.write([COUNT]), tools=TOOLS, thinking=THINK).content]
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "no shelf", "is_error": True}
    turns = [("assistant", content), ("user", [result, {"type": "text", "text": "And now?"}])]
    messages = HELLO + [{"role": role, "content": said} for role, said in turns]
    send(server, "7", messages=messages, tools=TOOLS, system=[{"type": "text", "text": "Be brief."}])
    places = [server.backend.text().index(text) for text in ("Be brief.", COUNT[1], "Error: no shelf", "And now?")]
    assert places == sorted(places)


def test_the_stop_reason_says_what_ended_the_answer(server):
    stopped = send(server, "Good day", stop_sequences=[" d"])
    assert (blocks(stopped), stopped.stop_reason, stopped.stop_sequence) == ([("text", "Good")], "stop_sequence", " d")
    assert send(server, "Good day" * 9, max_tokens=30).stop_reason == "max_tokens"
    forced = {"tools": TOOLS, "tool_choice": {"type": "any"}, "thinking": {"type": "disabled"}, "stop_sequences": ["a"]}
    cut = send(server, call := OURS.write([COUNT]), max_tokens=call.index("lamp") + 1, **forced)
    assert (blocks(cut), cut.stop_reason) == ([("count", "{}")], "max_tokens")
    assert cut.thinkstrict["ignored"] == ["stop_sequences"]


def test_count_tokens_agrees_with_usage_and_runs_nothing(server):
    fields = {"system": "Be brief.", "tools": TOOLS, "messages": [*HELLO, {"role": "assistant", "content": "Good"}]}
    usage = send(server, "Good day", **fields).usage
    passes = len(server.backend.passes)
    counted = server.anthropic.messages.count_tokens(model="any", **fields).input_tokens
    assert (counted, len(server.backend.passes)) == (usage.input_tokens + usage.cache_read_input_tokens, passes)


def test_a_real_worker_counts_a_prompt_that_is_longer_than_the_context(small):
    def count(words):
        return small.post("a" + " cat" * words, "/v1/messages/count_tokens").json()["input_tokens"]

    assert count(10_000) == count(0) + 10_000
    assert small.post("a" + " cat" * 10_000, "/v1/messages").status_code == 400


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "messages[0].content[0]"),
        ({"messages": [{"role": "user", "content": [{"type": "tool_use", "name": "a"}]}]}, "does not go in"),
        ({"tools": TOOLS, "tool_choice": {"type": "tool", "name": "sell"}}, "'sell'"),
        ({"output_config": {"format": {"type": "json_schema"}}}, "output_config.format"),
        ({"output_config": {"json_schema": ITEM}}, "looks like a constraint"),
    ],
)
def test_an_error_has_anthropics_shape(server, fields, message):
    with pytest.raises(anthropic.BadRequestError) as refusal:
        server.anthropic.messages.create(**REQUEST | fields)
    error = ErrorResponse.model_validate(refusal.value.body).error
    assert error.type == "invalid_request_error"
    assert message in error.message


def test_a_failure_in_a_stream_makes_the_sdk_raise(server):
    server.backend.script = lambda *_: np.zeros(0, dtype=np.float32)
    with pytest.raises(anthropic.APIStatusError, match="the engine failed"):
        list(server.anthropic.messages.create(**REQUEST, stream=True))
