"""What agents send: tools that are no plain functions, stored responses, and fields that are sloppy or rare."""

import base64
import json
import re

import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from tests.scripted import Continues, Says, tagged
from tests.servers import chunks, scripted_server
from thinkstrict.errors import RequestError
from thinkstrict.prompt.call_format import OURS
from thinkstrict.server import limits
from thinkstrict.server.dialects.responses.store import ResponseStore

ITEM = {"type": "object", "properties": {"item": {"enum": ["lamp", "desk"]}}, "required": ["item"]}
COUNT = {"type": "function", "name": "count", "parameters": ITEM}
NOTE = 'start: "BEGIN" LF line+ "END"\nline: "+" /(.*)/ LF -> added\n%import common.LF\n'
WRITE = {"type": "custom", "name": "write", "format": {"type": "grammar", "syntax": "lark", "definition": NOTE}}
TEXT = 'BEGIN\n+say "é"\nEND'
EVENT = TypeAdapter(ResponseStreamEvent)
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), None, chunk=4096) as server:
        yield server


def wanting(server, *replies):
    server.backend.script = Continues(*(each if isinstance(each, str) else OURS.write([each]) for each in replies))


def respond(server, *, stream=False, **fields):
    if not stream:
        return server.openai.responses.create(model="any", temperature=0, **fields)
    events = list(server.openai.responses.create(model="any", temperature=0, stream=True, **fields))
    for event in events:
        EVENT.validate_python(event.to_dict())
    events[-1].response.deltas = "".join(getattr(event, "delta", "") for event in events)
    return events[-1].response


def written(text):
    return "write", json.dumps({"input": text}, ensure_ascii=False)


@pytest.mark.parametrize("stream", [False, True])
def test_a_namespaces_function_is_called_by_its_own_name_and_goes_back_into_the_history(server, stream):
    wanting(server, ("shelf__count", '{"item": "desk"}'))
    tools = [COUNT, {"type": "web_search"}, {"type": "namespace", "name": "shelf", "description": "", "tools": [COUNT]}]
    response = respond(server, input="Count.", tools=tools, stream=stream)
    [call] = response.output
    assert (call.namespace, call.name, call.arguments) == ("shelf", "count", '{"item": "desk"}')
    assert response.thinkstrict["ignored"] == ["tools[1] (web_search)"]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": {"left": 4}}
    search = {"type": "web_search_call", "id": "ws_1"}
    later = respond(server, input=[*HELLO, search, call.to_dict(), result], tools=tools, max_output_tokens=1)
    assert '"shelf__count", "arguments": {"item": "desk"}' in server.backend.text()
    assert '{"left": 4}' in server.backend.text()
    assert "input[1]" in later.thinkstrict["ignored"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_custom_tool_is_held_to_its_grammar(server, stream):
    wanting(server, written(TEXT.replace("+", "")), written(TEXT))
    response = respond(
        server, input="Write.", tools=[WRITE], tool_choice={"type": "custom", "name": "write"}, stream=stream
    )
    [call] = response.output
    assert (call.type, call.name, call.input) == ("custom_tool_call", "write", TEXT)
    assert not stream or response.deltas == TEXT


def test_a_grammar_that_cannot_be_enforced_is_named_in_the_notes(server):
    wanting(server, written("()"))
    nested = WRITE | {"format": WRITE["format"] | {"definition": 'start: "(" start? ")"'}}
    response = respond(server, input="Write.", tools=[nested])
    assert response.output[0].input == "()"
    assert "not enforced, since the rule start is recursive" in response.thinkstrict["notes"][0]


def test_chat_has_custom_tools_and_allowed_tools_too(server):
    wanting(server, ("count", '{"item": "desk"}'), written("12x"), written("12"))
    format = {"type": "grammar", "grammar": {"syntax": "regex", "definition": r"\d+"}}
    tools = [{"type": "function", "function": COUNT}, {"type": "custom", "custom": {"name": "write", "format": format}}]
    allowed = {"mode": "required", "tools": [{"type": "custom", "custom": {"name": "write"}}]}
    fields = {"tools": tools, "tool_choice": {"type": "allowed_tools", "allowed_tools": allowed}, "temperature": 0}
    [call] = server.chat(**fields)["tool_calls"]
    assert (call["type"], call["custom"]) == ("custom", {"name": "write", "input": "12"})
    deltas = [each["choices"][0]["delta"].get("tool_calls") for each in chunks(server.post(**fields, stream=True))]
    assert "".join(calls[0]["custom"]["input"] for calls in deltas if calls) == "12"
    server.chat([*HELLO, {"role": "assistant", "tool_calls": [call]}, *HELLO], max_tokens=1)
    assert '{"input": "12"}' in server.backend.text()


def test_a_demand_for_a_tool_that_cannot_run_is_refused(server):
    with pytest.raises(openai.BadRequestError, match="demands web_search"):
        respond(server, input="Hi", tools=[{"type": "web_search"}], tool_choice={"type": "web_search"})


@pytest.mark.parametrize("stream", [False, True])
def test_a_response_is_found_by_its_id_until_it_is_deleted(server, stream):
    wanting(server, "Plum")
    first = respond(server, input="A fruit?", instructions="Be terse.", stream=stream)
    assert server.openai.responses.retrieve(first.id).output_text == "Plum"
    respond(server, input=[*HELLO, {"type": "item_reference", "id": first.output[0].id}, *HELLO])
    assert "Plum<|im_end|>" in server.backend.text()
    second = respond(server, input="Another?", previous_response_id=first.id)
    server.openai.responses.delete(first.id)
    respond(server, input="A third?", previous_response_id=second.id)
    seen = server.backend.text()
    assert (seen.count("Plum<|im_end|>"), "A fruit?" in seen, "terse" in seen) == (2, True, False)
    for gone in ({"previous_response_id": first.id, "input": "Hi"}, {"input": [{"id": first.output[0].id}]}):
        with pytest.raises(openai.APIStatusError, match="send store: false"):
            respond(server, **gone)


def test_store_false_keeps_nothing(server):
    wanting(server, "Plum")
    response = respond(server, input="A secret", store=False)
    assert response.store is False
    with pytest.raises(openai.NotFoundError):
        server.openai.responses.retrieve(response.id)


def test_the_store_is_bounded_in_bytes_and_in_age():
    now = [0.0]
    store = ResponseStore(1000, lambda: now[0])
    assert [store.add({"id": id}, ["x" * size]) for id, size in zip("abcd", [400, 400, 400, 2000], strict=True)] == [
        1,
        1,
        1,
        0,
    ]
    now[0] = limits.STORED_SECONDS - 1
    assert store.response("c")
    now[0] += 2
    assert store.response("c")
    for gone in "abd":
        with pytest.raises(RequestError, match="not found"):
            store.response(gone)


def test_the_store_of_one_replica_among_several_keeps_nothing_and_says_why():
    store = ResponseStore(0)
    assert not store.add({"id": "resp_1"}, [])
    with pytest.raises(RequestError, match="under Ray no response is kept; send store: false"):
        store.conversation("resp_1")


@pytest.mark.parametrize("stream", [False, True])
def test_responses_give_top_logprobs(server, stream):
    wanting(server, "Plum")
    [part] = respond(server, input="A fruit?", top_logprobs=2, stream=stream).output[0].content
    assert [(each.token, len(each.top_logprobs)) for each in part.logprobs] == [(letter, 2) for letter in "Plum"]


def data_url(text):
    return "data:text/plain;base64," + base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("route", "part"),
    [
        ("messages", {"type": "document", "title": "T", "source": {"type": "text", "data": "Café"}}),
        (
            "messages",
            {"type": "document", "source": {"type": "content", "content": [{"type": "text", "text": "Café"}]}},
        ),
        ("messages", {"type": "search_result", "title": "T", "content": [{"type": "text", "text": "Café"}]}),
        ("messages", {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "Café"}]}),
        ("chat/completions", {"type": "file", "file": {"filename": "a.txt", "file_data": data_url("Café")}}),
        ("responses", {"type": "input_file", "file_data": data_url("Café")}),
    ],
)
def test_a_part_that_is_text_reaches_the_model(server, route, part):
    wanting(server, "Yes")
    key = "input" if route == "responses" else "messages"
    reply = server.http.post(f"/v1/{route}", json={key: [{"role": "user", "content": [part]}]})
    assert reply.status_code == 200, reply.text
    assert "Café" in server.backend.text()


def test_anthropics_own_tools_are_listed_as_ignored_and_left_out_of_the_history(server):
    wanting(server, "Yes")
    past = [
        {"type": "server_tool_use", "id": "s"},
        {"type": "web_search_tool_result"},
        {"type": "text", "text": "Rain"},
    ]
    turns = [*HELLO, {"role": "assistant", "content": past}, *HELLO]
    report = server.post(turns, "/v1/messages", tools=[{"type": "web_search_20250305", "name": "web_search"}]).json()
    assert report["thinkstrict"]["ignored"] == ["tools[0] (web_search_20250305)"]
    assert "left out" in report["thinkstrict"]["notes"][0]


def test_max_tokens_0_only_fills_the_cache(server):
    wanting(server, "Yes")
    warm = server.post("Warm " * 50, "/v1/messages", max_tokens=0).json()
    assert (warm["stop_reason"], warm["usage"]["output_tokens"]) == ("max_tokens", 0)
    assert server.post("Warm " * 50, "/v1/messages", max_tokens=9).json()["usage"]["input_tokens"] == 1


@pytest.mark.parametrize(
    "sloppy",
    [
        ITEM | {"additionalProperties": None, "description": None},
        {
            "type": "OBJECT",
            "properties": {"item": {"type": "str", "enum": ["desk"], "format": None}},
            "required": ["item"],
        },
        ITEM | {"$defs": [], "anyOf": [{"required": {}, "minProperties": None}]},
    ],
)
def test_a_sloppy_schema_is_taken_in_its_plain_meaning_with_a_note(server, sloppy):
    wanting(server, ("count", '{"item": "desk"}'), '{"item": "desk"}')
    called = server.chat(tools=[{"function": {"name": "count", "parameters": sloppy}}], tool_choice="required")
    answered = server.chat(json_schema=sloppy)
    assert called["tool_calls"][0]["function"]["arguments"] == answered["content"] == '{"item": "desk"}'
    assert called["thinkstrict"]["notes"][0].startswith("tool count: #/")
    assert answered["thinkstrict"]["notes"][0].startswith("json_schema: #/")


def test_a_null_that_is_data_stays(server):
    server.backend.script = Says("1")
    reply = server.chat(json_schema={"const": None, "default": None})
    assert (reply["content"], reply["thinkstrict"]["notes"]) == ("null", [])


@pytest.mark.parametrize("padding", [0, 100_000])
def test_half_a_surrogate_pair_becomes_one_replacement_character(server, padding):
    wanting(server, "Yes")
    body = json.dumps({"messages": [{"role": "user", "content": "\ude00a😀\\ud83d\ud83d"}]}) + " " * padding
    reply = server.http.post("/v1/chat/completions", content=body).json()
    assert "\ufffda😀\\ud83d\ufffd<|im_end|>" in server.backend.text()
    assert "surrogate" in reply["thinkstrict"]["notes"][0]


@pytest.mark.parametrize("length", [5000, 500_000])
@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("/v1/chat/completions", r"This model's maximum context length is 409\d tokens. However, .* resulted in \d+"),
        ("/v1/messages", r"prompt is too long: \d+ tokens > 409\d maximum"),
        ("/v1/responses", "Your input exceeds the context window.*context_length_exceeded"),
        ("/api/chat", "the input length exceeds the context length"),
    ],
)
def test_a_prompt_that_is_too_long_is_refused_in_each_apis_own_words(server, route, words, length):
    key = "input" if route == "/v1/responses" else "messages"
    reply = server.http.post(route, json={key: [{"role": "user", "content": "x" * length}]})
    assert reply.status_code == 400
    assert re.search(words, reply.text)


def test_a_model_states_its_context(server):
    model = server.openai.models.retrieve("scripted")
    assert (model.max_model_len, model.context_length) == (4096, 4096)
    assert server.http.get("/v1/models/owner/other").status_code == 404


@pytest.mark.parametrize("route", ["/v1/grammar", "/v1/completions"])
def test_a_route_without_tools_says_where_they_go(server, route):
    reply = server.http.post(route, json={"prompt": "Hi", "tools": [COUNT]})
    assert "does not take tools" in reply.json()["error"]["message"]
