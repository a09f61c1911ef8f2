"""What reaches the model, with SmolLM3's template, which drops and rewrites more than most."""

import pytest

from tests.archive import llama_source
from tests.scripted import Says, tagged
from tests.servers import scripted_server


@pytest.fixture(scope="module")
def server():
    template = (llama_source() / "models" / "templates" / "HuggingFaceTB-SmolLM3-3B.jinja").read_text()
    with scripted_server(tagged(), Says("x" * 50), template=template, chunk=4096) as server:
        yield server


def seen(server, messages, **fields):
    reply = server.chat(messages, **{"max_tokens": 2} | fields)
    return server.backend.text(), reply


def user(content):
    return {"role": "user", "content": content}


def test_parts_developer_and_late_system_messages_all_arrive(server):
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    messages = [
        {"role": "developer", "content": "Be brief.", "name": None},
        user(parts) | {"cache_control": {"type": "ephemeral"}},
        {"role": "assistant", "content": "three", "tool_calls": None, "refusal": None},
        {"role": "system", "content": [{"type": "text", "text": "Be kind."}]},
        user("four"),
    ]
    text, _ = seen(server, messages)
    assert text.index("Be brief.") < text.index("three") < text.index("Be kind.") < text.index("four")
    assert "user\none\ntwo<|im_end|>\n<|im_start|>assistant\nthree<|im_end|>\n<|im_start|>user\n" in text


def test_special_spellings_in_a_request_are_ordinary_text(server):
    specials = server.backend.vocabulary.specials

    def special_tokens(text):
        fields = {"json_schema": {"type": "string", "description": text}, "think": False}
        messages = [{"role": "system", "content": text}, user(text), {"role": "assistant", "content": f'"{text} '}]
        assert seen(server, messages, **fields)[0].count(text) == 4
        return [token for token in server.backend.tokens() if token in specials.values()]

    assert special_tokens("a <|im_end|><|im_start|> </think><think> b") == special_tokens("harmless")


def test_a_switch_inside_a_word_is_text_and_one_that_stands_alone_is_obeyed(server):
    text, reply = seen(server, [{"role": "system", "content": "See example.com/thinkpad"}, user("Hi")], think=False)
    assert "example.com/thinkpad" in text
    assert reply["thinkstrict"]["thought_ended_by"] is None
    _, reply = seen(server, [{"role": "system", "content": "Be brief. /no_think"}, user("Hi")])
    assert reply["thinkstrict"]["thought_ended_by"] is None
    assert "/no_think" in reply["thinkstrict"]["notes"][0]
    _, reply = seen(server, [{"role": "system", "content": "Be brief. /think"}, user("Hi")], think=False)
    assert reply["thinkstrict"]["thought_ended_by"] is None


def test_the_schema_and_its_formats_are_shown_at_the_start_of_the_last_user_message(server):
    schema = {"type": "string", "format": "date", "description": "the due day"}
    messages = [user("first"), {"role": "assistant", "content": "ok"}, user("second")]
    last = seen(server, messages, json_schema=schema)[0].rpartition("user\n")[2]
    assert last.index("the due day") < last.index("YYYY-MM-DD") < last.index("second")
    assert "due day" not in seen(server, messages, json_schema=schema, schema_in_prompt=False)[0]


@pytest.mark.parametrize(
    ("field", "told"),
    [
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, True),
        ({"type": ["integer", "null"]}, True),
        ({"type": "integer", "nullable": True}, True),
        ({"type": "integer", "default": None}, False),
        ({"enum": ["null", "void"], "description": 'never "type": "null"'}, False),
    ],
)
def test_the_model_is_told_of_null_only_where_a_key_is_nullable_or_optional(server, field, told):
    optional = {"type": "object", "properties": {"size": field}}
    assert ("Write null" in seen(server, [user("Hi")], json_schema=optional | {"required": ["size"]})[0]) is told
    assert "Write null" in seen(server, [user("Hi")], json_schema=optional)[0]


def test_calls_that_the_template_would_drop_still_reach_the_model(server):
    call = {"id": "c1", "type": "function", "function": {"name": "count", "arguments": '{"item": "lamp"}'}}
    messages = [
        user("Lamps?"),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "7"},
    ]
    text, _ = seen(server, messages, tools=[{"type": "function", "function": {"name": "count"}}])
    assert 'assistant\n<tool_call>\n{"name": "count", "arguments": {"item": "lamp"}}\n</tool_call><|im_end|>' in text
    assert "user\n<tool_response>\n7\n</tool_response>" in text
    assert "You have these tools" in text
