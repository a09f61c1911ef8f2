"""Every spelling of a constraint binds on a model that is not shown the answer and can't guess it."""

import json

import pytest

from tests.scripted import OPENS_THOUGHT, Says, tagged
from tests.servers import scripted_server
from thinkstrict.server.fields.constraints import SPELLINGS

SCHEMA = {"type": "object", "properties": {"k": {"const": "q7z"}}, "required": ["k"]}
JSON, TEXT, GBNF = '{"k": "q7z"}', "q7z", 'root ::= "q7z"'
STRUCTURES = {"structures": [{"begin": "<f>", "schema": SCHEMA, "end": "</f>"}], "triggers": ["<f>"]}
TAGS = {
    "type": "structural_tag",
    "format": {"type": "tag", "begin": "<f>", "end": "</f>", "content": {"type": "json_schema", "json_schema": SCHEMA}},
}
TAGGED = f"<f>{JSON}</f>"

EXACT = [
    (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA, "strict": False}}},
        JSON,
    ),
    ({"response_format": {"type": "json_schema", "json_schema": SCHEMA}}, JSON),
    ({"response_format": {"type": "json_schema", "schema": SCHEMA}}, JSON),
    ({"response_format": {"type": "json_object", "schema": SCHEMA}}, JSON),
    ({"response_format": {"type": "json", "schema": SCHEMA}}, JSON),
    ({"response_format": {"type": "regex", "regex": TEXT}}, TEXT),
    ({"response_format": {"type": "ebnf", "ebnf": GBNF}}, TEXT),
    ({"response_format": TAGS}, TAGGED),
    ({"json_schema": SCHEMA}, JSON),
    ({"json_schema": json.dumps(SCHEMA)}, JSON),
    ({"json_schema": {"name": "a", "schema": SCHEMA}}, JSON),
    ({"grammar": GBNF}, TEXT),
    ({"grammar": json.dumps(SCHEMA)}, JSON),
    ({"regex": TEXT}, TEXT),
    ({"ebnf": GBNF}, TEXT),
    ({"structural_tag": json.dumps(TAGS)}, TAGGED),
    ({"format": SCHEMA}, JSON),
    ({"structured_outputs": {"json": SCHEMA, "regex": None, "disable_any_whitespace": False}}, JSON),
    ({"structured_outputs": {"regex": TEXT}}, TEXT),
    ({"structured_outputs": {"choice": [TEXT]}}, TEXT),
    ({"structured_outputs": {"grammar": GBNF}}, TEXT),
    ({"structured_outputs": {"structural_tag": json.dumps(TAGS)}}, TAGGED),
    ({"guided_json": SCHEMA, "guided_decoding_backend": "outlines"}, JSON),
    ({"guided_regex": TEXT}, TEXT),
    ({"guided_choice": [TEXT]}, TEXT),
    ({"guided_grammar": GBNF}, TEXT),
    ({"extra_body": {"guided_json": SCHEMA}}, JSON),
    (
        {
            "guided_json": SCHEMA,
            "json_schema": SCHEMA,
            "response_format": {"type": "text"},
            "grammar": "",
            "regex": None,
        },
        JSON,
    ),
]
ANY_OBJECT = [
    {"response_format": {"type": "json_object"}},
    {"format": "json"},
    {"structured_outputs": {"json_object": True}},
]
QUIET = {"schema_in_prompt": False, "reasoning_budget_tokens": 2, "temperature": 0}
MESSAGES = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server():
    with scripted_server(tagged(), Says("Hello to you too."), template=OPENS_THOUGHT) as server:
        yield server


def test_the_cases_cover_the_table():
    sent = [fields for fields, _ in EXACT] + ANY_OBJECT
    places = {name for fields in sent for name in fields}
    places |= {f"structured_outputs.{key}" for fields in sent for key in fields.get("structured_outputs", ())}
    assert {place for place, read in SPELLINGS.items() if read} <= places


@pytest.mark.parametrize(("fields", "answer"), EXACT)
def test_a_spelling_is_enforced_after_a_thought(server, fields, answer):
    reply = server.chat(**QUIET, **fields)
    assert (reply["content"], reply["thinkstrict"]["valid"]) == (answer, True)
    assert reply["reasoning_content"]


@pytest.mark.parametrize("fields", ANY_OBJECT)
def test_any_object_is_enforced_after_a_thought(small, fields):
    reply = small.chat(**QUIET, **fields, max_tokens=40)
    assert reply["content"].startswith(('{"', "{}"))
    assert reply["finish_reason"] == "length" or isinstance(json.loads(reply["content"]), dict)
    assert reply["reasoning_content"]


def test_a_trigger_binds_what_follows_it(small):
    messages = [*MESSAGES, {"role": "assistant", "content": "Sure: <f>"}]
    tags = {"type": "structural_tag", **STRUCTURES}
    reply = small.chat(messages, **QUIET, response_format=tags, think=True, max_tokens=24)
    assert reply["content"].startswith(f"{JSON}</f>")
    assert reply["reasoning_content"]


@pytest.mark.parametrize(
    "fields",
    [
        {"guided_json": SCHEMA},
        {"sampling_params": {"guided_json": SCHEMA, "max_tokens": 50}},
        {"extra_body": {"json_schema": SCHEMA}},
        {"sampling_params": {"extra_body": {"structured_outputs": {"json": SCHEMA}}}},
    ],
)
def test_runpod_finds_a_constraint_at_any_of_its_levels(server, fields):
    reply = server.http.post("/runsync", json={"input": {"messages": MESSAGES} | QUIET | fields}).json()
    message = reply["output"][0]["choices"][0]["message"]
    assert (reply["status"], message["content"]) == ("COMPLETED", JSON)
    assert message["reasoning_content"]
    assert {"id", "delayTime", "executionTime"} <= reply.keys()


def test_runpod_takes_a_raw_prompt(small):
    reply = small.http.post("/runsync", json={"input": {"prompt": "Hello <think>\n", "regex": TEXT} | QUIET}).json()
    assert reply["output"][0]["choices"][0]["text"] == TEXT


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"guided_json": SCHEMA, "regex": TEXT}, "guided_json and regex"),
        ({"guided_jsn": SCHEMA}, "did you mean guided_json"),
        ({"responseFormat": {"type": "json_object"}}, "did you mean response_format"),
        ({"structured_outputs": {"yaml": "a"}}, "structured_outputs.yaml"),
        ({"response_format": {"type": "yaml"}}, "response_format.type"),
        ({"response_format": {"type": "text", "schema": SCHEMA}}, "response_format.schema"),
        ({"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}}, "no schema"),
        ({"response_format": {"type": "regex"}}, "needs regex"),
        ({"functions": [{"name": "f"}]}, "use tools"),
        ({"guided_json": "{oops"}, "guided_json is not valid JSON"),
        ({"guided_choice": [1]}, "guided_choice[0]"),
    ],
)
def test_what_would_not_be_enforced_is_refused(server, fields, words):
    assert words in server.refusal(**fields)


def test_fields_with_no_effect_are_listed(server):
    reply = server.chat(**QUIET, regex=TEXT, stop="7", mirostat=2, chat_template_kwargs={"mood": "calm"})
    assert reply["content"] == TEXT
    assert sorted(reply["thinkstrict"]["ignored"]) == ["chat_template_kwargs.mood", "mirostat", "stop"]


def test_the_grammar_route_compiles_any_spelling(server):
    unique = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    reply = server.http.post("/v1/grammar", json={"guided_json": unique}).json()
    assert "root ::=" in reply["gbnf"]
    assert reply["residual"] == [{"pointer": "#", "keyword": "uniqueItems"}]
    assert server.http.post("/v1/grammar", json={"regex": "("}).status_code == 400
    assert server.http.post("/v1/grammar", json={}).status_code == 400
