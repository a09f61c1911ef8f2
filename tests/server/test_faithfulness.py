"""The decoder neither loses nor invents a value, and says where the model wanted another."""

import json

import pytest

from tests.scripted import CHATML, Continues
from tests.servers import chunks, scripted_server
from tests.vocabularies import vocabulary
from thinkstrict.prompt.call_format import OURS

TEXT, WHOLE, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
SET = {"type": "array", "items": TEXT, "uniqueItems": True}


def record(required=None, **properties):
    return {"type": "object", "properties": properties, "required": list(properties if required is None else required)}


PERSON = record(["age"], name=TEXT, age=WHOLE)


def tool(parameters):
    return [{"type": "function", "function": {"name": "f", "parameters": parameters}}]


def call(arguments):
    return OURS.write([("f", arguments)])


@pytest.fixture(scope="module")
def server():
    words = vocabulary(('"a"', '",', '", "', '"}', '"]', "=x", ">x", "<tool_call", "250", " is"))
    with scripted_server(words, None, template=CHATML, chunk=4096) as server:
        yield server


@pytest.fixture(params=["plain", "drafts"])
def ask(request, server):
    """The reply of a model that wants the first of these texts most. It is the same plain and streamed."""
    server.backend.costs = server.backend.drafting().costs if request.param == "drafts" else None

    def ask(*wanted, prefill=None, **fields):
        server.backend.script = Continues(*wanted)
        messages = [{"role": "user", "content": "Hi"}, *[{"role": "assistant", "content": prefill}] * bool(prefill)]
        plain, streamed = (
            server.chat(messages, stream=stream, temperature=0, echo=True, max_tokens=200, **fields)
            for stream in (False, True)
        )
        texts = [
            (each["content"] or "") + "".join(one["function"]["arguments"] for one in each["tool_calls"])
            for each in (plain, streamed)
        ]
        assert texts[0] == texts[1] and plain["finish_reason"] != "length"
        return texts[0], plain["thinkstrict"]["overruled"]

    return ask


def test_a_skipped_key_may_come_later_and_the_reply_has_the_declared_order(ask):
    assert ask('{"age": 3, "name": "Bo"}', json_schema=PERSON) == ('{"name": "Bo", "age": 3}', [])
    assert ask(call('{"age": 3, "name": "Bo"}'), tools=tool(PERSON)) == ('{"name": "Bo", "age": 3}', [])
    indented = '{\n  "age": 3,\n  "name": "Bo"\n}'
    assert ask(indented, json_schema=PERSON, json_whitespace="flexible")[0] == '{\n  "name": "Bo",\n  "age": 3\n}'


def test_the_stream_is_held_only_while_an_earlier_key_could_come(server):
    def deltas(wanted):
        server.backend.script, server.backend.costs = Continues(wanted), None
        stream = chunks(server.post(json_schema=record(["age"], name=TEXT, age=WHOLE, note=TEXT), stream=True))
        return [chunk["choices"][0]["delta"].get("content") for chunk in stream]

    assert {"B", "o", "3", "x"} <= set(deltas('{"name": "Bo", "age": 53, "note": "wx"}'))
    late = deltas('{"age": 3, "name": "Bo", "note": "wx"}')
    assert "x" in late and "B" not in late


def test_a_required_key_before_its_turn_does_not_become_an_optional_one_that_starts_alike(ask):
    schema = record(["id", "name"], name_suffix=TEXT, id=WHOLE, name=TEXT)
    assert ask('{"name": "Bo", "id": 1}', '{"id": 1, "name": "Bo"}', json_schema=schema)[0] == '{"id": 1, "name": "Bo"}'


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        ('{"a": null, "b": 1, "c": null}', '{"b": 1}'),
        ('{"a": null, "b": null, "c": null}', "{}"),
        ('{"c": 3, "b": null, "a": 1}', '{"a": 1, "c": 3}'),
    ],
)
def test_null_for_an_optional_key_leaves_it_out(ask, wanted, answer):
    schema = record([], a=WHOLE, b=WHOLE, c=WHOLE)
    assert ask(wanted, json_schema=schema) == ask(call(wanted), tools=tool(schema)) == (answer, [])


@pytest.mark.parametrize("prefill", ['{"c": 3, "b"', '{"c', '{\n "c": 3,\n "b": 2,'])
def test_a_prefill_may_have_its_keys_in_any_order(ask, prefill):
    answer, _ = ask(
        '{"c": 3, "b": 2, "a": 1}',
        '{"c": 3, "a": 1, "b": 2}',
        prefill + ' "a": 1}',
        prefill=prefill,
        json_schema=record(a=WHOLE, b=WHOLE, c=WHOLE),
    )
    assert answer.startswith(prefill) and json.loads(answer) == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize(
    ("prefill", "cause"),
    [
        ('{"name": "a", "name"', 'the key "name" is repeated: {"name": "a", ▶"name"'),
        ('{"name": null', '{"name": ▶null'),
    ],
)
def test_a_prefill_that_no_valid_answer_starts_with_is_refused(server, prefill, cause):
    assert cause in server.refusal(
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": prefill}], json_schema=PERSON
    )


@pytest.mark.parametrize(
    ("wanted", "schema", "answer"),
    [
        (['["a", "a"]'], SET, '["a"]'),
        (['["a", "a", "b", "a"]'], SET, '["a", "b"]'),
        (['["a", "a"]', '["a", "b"]'], SET, '["a", "b"]'),
        (["[1, 1]"], SET | {"items": WHOLE}, "[1]"),
        (["[1, 1]", "[1, 2]"], SET | {"items": WHOLE, "minItems": 2}, "[1, 2]"),
        (['{"tags": ["é", "é"], "n": 7}'], record(tags=SET, n=WHOLE), '{"tags": ["é"], "n": 7}'),
    ],
)
def test_a_repeated_item_goes_with_its_comma_unless_the_model_has_a_second_choice(ask, wanted, schema, answer):
    text, overruled = ask(*wanted, json_schema=schema)
    assert text == answer and overruled


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [(['{"a": 1, "a": 2}'], '{"a": 1}'), (['{"a": 1, "\\u0061": 2}', '{"a": 1, "b": 2}'], '{"a": 1, "b": 2}')],
)
def test_a_repeated_key_is_caught_wherever_there_is_json(ask, wanted, answer):
    tags = {"structures": [{"begin": "<f>", "schema": {"type": "object"}, "end": "</f>"}], "triggers": ["<f"]}
    assert ask(*wanted, response_format={"type": "json_object"})[0] == answer
    assert ask(*wanted, json_schema=record([], a=WHOLE, b=WHOLE))[0] == answer
    assert ask(*map(call, wanted), tools=tool({"type": "object"}))[0] == answer
    assert ask(*(f"So <f>{each}</f>" for each in wanted), structural_tag=tags)[0] == f"So <f>{answer}</f>"


def test_offering_tools_does_not_shorten_an_answer(ask):
    fields = {"regex": "Paris(, France)?"}
    assert ask("Paris is", "Paris, France", **fields)[0] == "Paris, France"
    assert ask("Paris is", "Paris, France", **fields, tools=tool(PERSON))[0] == "Paris, France"


def test_text_goes_on_as_text_and_a_begun_call_is_finished(ask):
    tags = {
        "structures": [{"begin": "<function=f>", "schema": {"const": True}, "end": "</function>"}],
        "triggers": ["<function="],
    }
    assert ask("Sure. <function=x", "Sure. <functional> style.", structural_tag=tags)[0] == "Sure. <functional> style."
    assert ask("Sure. <function=x", structural_tag=tags)[0] == "Sure. <function=f>true</function>"
    assert ask("<tool_call>x", tools=tool(None))[0] == ask("<tool_call", tools=tool(None))[0] == "{}"


@pytest.mark.parametrize(
    ("schema", "wanted", "value"),
    [
        (NUMBER, '"1,237.60"', "1237.60"),
        (WHOLE, "3.0", "3"),
        (TEXT, "250", '"250"'),
        ({"enum": ["red", "blue"]}, '"Blue"', '"blue"'),
        ({"type": "boolean"}, "False", "false"),
    ],
)
def test_a_value_in_another_spelling_is_kept_and_is_not_overruled(ask, schema, wanted, value):
    assert ask(f'{{"x": {wanted}}}', json_schema=record(x=schema)) == (f'{{"x": {value}}}', [])


def test_overruled_fires_on_every_path_when_the_value_would_have_differed(ask):
    small = record(qty=WHOLE | {"minimum": 0, "maximum": 9})
    for wanted in ("250", '"unknown"', "null"):
        assert ask(f'{{"qty": {wanted}}}', json_schema=small)[1] == ["/qty"]
    assert ask('{"qty": 250}', json_schema=small, tools=tool(PERSON))[1] == ["/qty"]
    assert ask(OURS.write([("f", '{"qty": 1}'), ("f", '{"qty": 250}')]), tools=tool(small))[1] == ["/calls/1/qty"]
    assert ask("250", json_schema=small["properties"]["qty"])[1] == [""]
    assert ask('"purple"', guided_choice=["red", "blue"])[1] == [""]
    assert ask("New York", regex="[A-Z][a-z]+")[1] == ask("1234", regex="[0-9]{2}", tools=tool(PERSON))[1] == [""]


def test_overruled_is_silent_on_a_choice_or_a_regex_that_only_lost_its_decoration(ask):
    assert ask('"Blue" it is.', guided_choice=["red", "blue"]) == ("blue", [])
    assert ask("**Blue**.", guided_choice=["red", "blue"], schema_in_prompt=False) == ("blue", [])
    assert ask("The sky is blue.", "blue", guided_choice=["red", "blue"], schema_in_prompt=False) == ("blue", [])
    assert ask("12.", regex="[0-9]+") == ask("12 apples", regex="[0-9]{2}") == ("12", [])


@pytest.mark.parametrize(
    ("schema", "wanted", "second", "value"),
    [
        (WHOLE, ".5", "5", None),
        (NUMBER, ".5", "5", "0.5"),
        (NUMBER, '"1,5"', "15", "1.5"),
        (NUMBER, '"\u22125"', "5", "-5"),
        (WHOLE | {"minimum": 0}, "-5", "5", None),
        (NUMBER, "130 + 226.8", "130", None),
        (NUMBER, "2 bn", "2", None),
        (WHOLE, "86,5", "86", None),
        (TEXT | {"format": "date"}, '"06.12.2018"', '"2018-12-06"', '"2018-12-06"'),
        (TEXT | {"format": "date"}, '"06.12.2018"', '"2018-11-06"', None),
        (TEXT | {"format": "date"}, '"10-05-17"', '"2017-05-10"', '"2017-05-10"'),
        (NUMBER, "13.80 EUR", "13.80", "13.80"),
        ({"enum": ["A+", "B"]}, '"A-"', '"A+"', None),
        ({"enum": ["C", "B"]}, '"C++"', '"C"', None),
        ({"enum": ["urgent", "later"]}, '"not urgent"', '"urgent"', None),
    ],
)
@pytest.mark.parametrize("form", ['{"x": @, "y": 1}', "@"])
def test_signs_separators_and_negation_are_kept_or_else_overruled(ask, form, schema, wanted, second, value):
    """`value` is None where the schema can't hold what the model wanted."""
    whole, pointer = (schema, "") if form == "@" else (record(x=schema, y=WHOLE), "/x")
    answer, overruled = ask(*(form.replace("@", each) for each in (wanted, second, value or second)), json_schema=whole)
    assert (answer, overruled) == (form.replace("@", value or second), [] if value else [pointer])


@pytest.mark.parametrize(("wanted", "value"), [("1,237.60", "1237.60"), ("86,5500", "86.5500")])
def test_a_comma_in_a_number_is_taken_back_or_else_overruled(ask, wanted, value):
    replies = (f'{{"x": {each}, "y": 1}}' for each in (wanted, value))
    assert ask(*replies, json_schema=record(x=NUMBER, y=WHOLE)) == (f'{{"x": {value}, "y": 1}}', [])
    assert ask(wanted, first := wanted.partition(",")[0], json_schema=NUMBER) == (first, [""])


@pytest.mark.parametrize(
    ("wanted", "choices"),
    [
        ("not urgent", ["urgent", "later"]),
        ("It isn't urgent.", ["urgent", "later"]),
        ("A-", ["A+", "B"]),
        ("A-", ["A", "B"]),
    ],
)
def test_a_choice_is_overruled_by_a_sentence_that_denies_it(ask, wanted, choices):
    assert ask(f'"{wanted}"', f'"{choices[0]}"', guided_choice=choices) == (choices[0], [""])
    assert ask(wanted, choices[0], guided_choice=choices, schema_in_prompt=False) == (choices[0], [""])


@pytest.mark.parametrize(
    "form", ["@", "```json\n@\n```", '{"topic": @}', '```json\n{\n  "answer": @\n}\n```', "[@]", "Here it is:\n\n@"]
)
@pytest.mark.parametrize(
    ("schema", "value"), [({"enum": ["fee", "lost"]}, '"lost"'), (WHOLE, "42"), ({"type": "boolean"}, "true")]
)
def test_a_bare_value_in_another_form_is_kept_and_is_not_overruled(ask, form, schema, value):
    assert ask(form.replace("@", value), json_schema=schema) == (value, [])


def test_only_a_wrapped_value_that_differs_is_overruled(ask):
    topic, tags = {"enum": ["fee", "lost"]}, {"type": ["array", "null"], "items": TEXT}
    assert ask('{"topic": "stolen"}', '"lost"', json_schema=topic) == ('"lost"', [""])
    assert ask('{"topic": "lost", "why": "gone"}', '"lost"', json_schema=topic) == ('"lost"', [])
    assert ask('```json\n["a", "b"]', '["a", "b"]', json_schema=tags) == ('["a", "b"]', [])
    assert ask('{"topic": "lost"}', guided_choice=["fee", "lost"], schema_in_prompt=False) == ("lost", [])


@pytest.mark.parametrize("copy", ["oar ", " oar", "Oar", "oar.", "o-ar"])
def test_a_redraw_does_not_settle_for_a_near_copy(ask, copy):
    twice, near = '["oar", "oar"]', f'["oar", "{copy}"]'
    assert ask(twice, near, json_schema=SET)[0] == '["oar"]'
    assert ask(twice, near, '["oar", "sail"]', json_schema=SET | {"minItems": 2})[0] == '["oar", "sail"]'
    assert ask('{"oar": 1, "oar": 2}', f'{{"oar": 1, "{copy}": 2}}', json_schema={"type": "object"})[0] == '{"oar": 1}'


def test_a_redraw_takes_a_value_that_only_looks_alike(ask):
    assert ask('["C", "C"]', '["C", "C++"]', json_schema=SET)[0] == '["C", "C++"]'
