"""`confidence` and `grounded`, on scripted logits."""

import json

import numpy as np
import pytest

from tests.meaning import Means
from tests.scripted import OPENS_THOUGHT, Continues, Weighs, babbles, tagged
from tests.servers import chunks, scripted_server
from thinkstrict.prompt.call_format import OURS
from thinkstrict.trust.folding import letters

TEXT, WHOLE, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
MAYBE = {"type": ["string", "null"]}
BILL = "Rechnung von MÜLLER &\nSöhne GmbH vom 17.08.2031.\nBolts: 250\nTotal: 1.237,60 EUR"
SURE, DOUBTFUL = 0.75, 0.4


def record(required=None, **properties):
    return {"type": "object", "properties": properties, "required": list(properties if required is None else required)}


class Torn:
    """Gives each of these replies the same logit."""

    def __init__(self, *replies, after="assistant\n"):
        self.scripts = [Continues(each, after=after) for each in replies]

    def __call__(self, words, tokens, slot):
        return np.max([each(words, tokens, slot) for each in self.scripts], axis=0)


def either_way(script):
    """Wherever the script has no opinion after a key, as when the keys are reversed, the model is sure of null."""

    def run(words, tokens, slot):
        logits = script(words, tokens, slot)
        if words.pieces[tokens[-1]].endswith(b":") and logits.max() <= 5:
            logits[words.spell(b" null")] = 40
        return logits

    return run


@pytest.fixture(scope="module")
def server():
    words = tagged('",', '"}', '"]', ' "', " null", "250")
    with scripted_server(words, None, template=OPENS_THOUGHT, chunk=4096, context=1 << 17) as server:
        yield server


@pytest.fixture(params=["plain", "drafts"])
def ask(request, server):
    """The answer and the report, which are the same plain and streamed."""
    server.backend.costs = server.backend.drafting().costs if request.param == "drafts" else None

    def ask(script, schema=None, *, text=BILL, prefill=None, **fields):
        if not callable(script):
            script = Continues(*(json.dumps(each, ensure_ascii=False) for each in script))
        server.backend.script = either_way(script)
        messages = [{"role": "user", "content": text}, *[{"role": "assistant", "content": prefill}] * bool(prefill)]
        body = {"temperature": 0, "echo": True, "think": False, "confidence": True, "max_tokens": 400} | fields
        body |= {"json_schema": schema} if schema else {}
        plain, streamed = (server.chat(messages, stream=stream, **body) for stream in (False, True))
        texts = [
            (each["content"] or "") + "".join(one["function"]["arguments"] for one in each["tool_calls"])
            for each in (plain, streamed)
        ]
        assert texts[0] == texts[1] and plain["thinkstrict"] == streamed["thinkstrict"]
        assert plain["finish_reason"] != "length"
        return json.loads(texts[0]) if schema or "tools" in fields else texts[0], plain["thinkstrict"]

    return ask


def confidences(report):
    return {pointer: each["confidence"] for pointer, each in report["fields"].items()}


def evidence(report):
    return {pointer: each["evidence"] and each["evidence"]["text"] for pointer, each in report["fields"].items()}


def test_every_scalar_and_every_left_out_key_is_judged_with_its_evidence(ask):
    date = {"type": "string", "format": "date"}
    schema = record(
        ["by", "on", "sums", "iban", "city"], by=TEXT, on=date, sums={"items": NUMBER}, iban=MAYBE, city=TEXT, vat=TEXT
    )
    meant = {"by": "Müller & Söhne GmbH", "on": "2031-08-17", "sums": [1237.6], "iban": None, "city": "Berlin"}
    answer, report = ask([meant], schema)
    assert answer == meant
    assert evidence(report) == {
        "/by": "MÜLLER &\nSöhne GmbH",
        "/on": "17.08.2031",
        "/sums/0": "1.237,60",
        "/iban": None,
        "/city": None,
        "/vat": None,
    }
    start = BILL.index("1.237")
    assert report["fields"]["/sums/0"]["evidence"] == {
        "message": 0,
        "start": start,
        "end": start + 8,
        "text": "1.237,60",
    }
    assert [pointer for pointer, each in confidences(report).items() if each < SURE] == ["/city"]


def test_the_report_has_fields_only_if_they_are_asked_for(ask):
    assert "fields" not in ask([{"a": 1}], record(a=WHOLE), confidence=False)[1]
    _, report = ask(Continues("Hello"), grounded=True)
    assert (report["ignored"], report["fields"]) == (["confidence", "grounded"], {})


def test_a_torn_model_has_less_confidence_unless_it_is_torn_between_spellings(ask):
    def of(*values, kind=TEXT):
        replies = (f'{{"a": {each}}}' for each in values)
        return confidences(ask(Torn(*replies), record(a=kind), text="Ann and Bo paid 12.50 and 13")[1])["/a"]

    assert of('"Ann"') == pytest.approx(of('"Ann"', '"ANN"', '"ann"'), abs=0.01)
    assert of("12.5", kind=NUMBER) == pytest.approx(of("12.5", "12.50", kind=NUMBER), abs=0.01)
    assert of('"Ann"', '"Bo"') < SURE < of('"Ann"')
    assert of("12.5", "13", kind=NUMBER) < SURE < of("12.5", kind=NUMBER)
    assert of('"Ann"', "null", kind=MAYBE) < SURE


def test_a_key_that_was_nearly_written_is_a_less_sure_absence(ask):
    schema = record(["a"], a=WHOLE, b=TEXT)

    def script(words, tokens, slot):
        logits = Torn('{"a": 1}', '{"a": 1, "b": "Bolts"}', '{"b": null', '{"b": "Bolts"')(words, tokens, slot)
        logits[words.spell(b"}")] += 0.1
        return logits

    answer, report = ask(script, schema)
    assert answer == {"a": 1}
    assert confidences(report)["/b"] + 0.1 < confidences(ask([{"a": 1}], schema)[1])["/b"]


def test_an_absence_is_less_sure_if_the_text_names_the_key_unless_it_lists_most_keys(ask):
    def of(text):
        meant = dict.fromkeys(["dueDate", "seller", "total"])
        return confidences(ask([meant], record(**dict.fromkeys(meant, MAYBE)), text=text)[1])["/dueDate"]

    assert of("Dates: see over") < SURE < of("Hello") == of("Find the seller, total and due date. Hello")


def test_an_absence_is_less_sure_where_the_rest_of_its_object_is_absent_too(ask):
    def of(**others):
        return confidences(ask([{"a": None, **others}], record(a=MAYBE, b=MAYBE, c=MAYBE), text="Red oak")[1])["/a"]

    assert of(b=None, c=None) < of(b="Red", c=None) < of(b="Red", c="oak")


def test_an_overruled_value_has_no_confidence_and_says_what_was_wanted(ask):
    _, report = ask([{"qty": 250}, {"qty": 25}], record(qty=WHOLE | {"maximum": 100}))
    assert (report["overruled"], report["fields"]["/qty"]["wanted"]) == (["/qty"], "250")
    assert confidences(report)["/qty"] < 0.1


@pytest.mark.parametrize("constraint", [{"guided_choice": ["EUR", "USD"]}, {"regex": "[A-Z]{3}"}])
def test_a_choice_or_a_regex_is_one_field(ask, constraint):
    constraint |= {"schema_in_prompt": False}
    assert evidence(ask(Continues("EUR"), **constraint)[1]) == {"": "EUR"}
    assert confidences(ask(Torn("EUR", "USD"), **constraint)[1])[""] < SURE


def test_a_choice_is_asked_for_in_quotes_that_are_no_part_of_the_answer(ask, server):
    replies = {'"fuel"': 0.4, '"fuel card"': 0.35, '"fuel cap"': 0.25}
    answer, report = ask(Weighs(replies), guided_choice=["fuel", "fuel card", "fuel cap"])
    assert (answer, report["overruled"], confidences(report)) == ("fuel", [], {"": 0.4})
    assert ask(Weighs(replies), guided_choice=["fuel card", "fuel cap"], prefill="fuel c")[0] == "fuel card"
    assert ask(Continues('6" nail'), guided_choice=["screw", '6" nail'])[0] == '6" nail'


def test_a_lone_number_is_one_field(ask):
    assert evidence(ask([250], WHOLE)[1]) == {"": "250"}


@pytest.mark.parametrize("seed", range(4))
def test_confidence_changes_no_answer(server, seed):
    server.backend.script = babbles
    schema = record(
        ["a"],
        a=TEXT | {"maxLength": 6},
        b={"type": "boolean"},
        c={"items": {"enum": [1, 2]}, "maxItems": 3, "type": "array"},
    )
    body = {"json_schema": schema, "seed": seed, "temperature": 1, "reasoning_budget_tokens": 8}
    plain, judged = (server.chat(**body, confidence=each) for each in (False, True))
    assert (plain["content"], plain["usage"]["completion_tokens"]) == (
        judged["content"],
        judged["usage"]["completion_tokens"],
    )
    assert "/a" in judged["thinkstrict"]["fields"]


@pytest.mark.parametrize("prefill", [None, "<think>\nIt is Ann.\n</think>\n\n"])
def test_after_a_thought_the_answer_is_read_again_without_it(ask, prefill):
    def of(unthinking):
        def script(words, tokens, slot):
            thinking = Continues('<think>\nIt is Ann.\n</think>\n\n{"a": "Ann"}')
            is_empty = b"<think>\n\n</think>" in b"".join(words.pieces[each] for each in tokens)
            return (Continues(unthinking, after="</think>\n\n") if is_empty else thinking)(words, tokens, slot)

        answer, report = ask(script, record(a=MAYBE), text="Ann and Bo", think=True, prefill=prefill)
        assert answer == {"a": "Ann"}
        return confidences(report)["/a"]

    assert of('{"a": null}') < SURE < of('{"a": "Ann"}')


def test_the_schema_the_hints_and_earlier_answers_are_no_evidence(server):
    server.backend.script = Continues('{"a": "Lyon", "b": "Oslo", "c": "guess", "d": "Bern", "e": "Riga"}')
    messages = [
        {"role": "system", "content": "In Bern."},
        {"role": "user", "content": "Where?"},
        {"role": "assistant", "content": "Oslo"},
        {"role": "tool", "content": [{"type": "text", "text": "No."}, {"type": "text", "text": "Riga"}]},
    ]
    schema = record(a=MAYBE | {"description": "Such as Lyon"}, b=TEXT, c=TEXT, d=TEXT, e=TEXT)
    fields = server.chat(messages, json_schema=schema, confidence=True, think=False)["thinkstrict"]["fields"]
    places = [each["evidence"] and (each["evidence"]["message"], each["evidence"]["start"]) for each in fields.values()]
    assert places == [None, None, None, (0, 3), (3, 4)]


RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "Riga"}


@pytest.mark.parametrize(
    ("route", "body", "places"),
    [
        ("messages", {"system": "Bern", "messages": [{"role": "user", "content": [RESULT]}]}, ["system", 0]),
        ("responses", {"instructions": "Bern", "input": "Riga"}, ["instructions", "input"]),
        ("responses", {"input": [{"role": "system", "content": "Bern"}, {"role": "user", "content": "Riga"}]}, [0, 1]),
        ("completions", {"prompt": "Bern, Riga. assistant\n"}, ["prompt", "prompt"]),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_every_dialect_names_the_message_as_it_was_sent(server, route, body, places, stream):
    server.backend.script = Continues('{"a": "Bern", "b": "Riga"}')
    body = body | {"json_schema": record(a=TEXT, b=TEXT), "confidence": True, "grounded": True, "think": False}
    text = server.http.post(f"/v1/{route}", json=body | {"stream": stream}).text
    report, _ = json.JSONDecoder().raw_decode(text.rpartition('"thinkstrict":')[2].lstrip())
    assert [each["evidence"]["message"] for each in report["fields"].values()] == places


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("chat/completions", {"messages": [{"role": "user", "content": "?"}]}),
        ("messages", {"messages": [{"role": "user", "content": "?"}]}),
        ("responses", {"input": "?"}),
        ("completions", {"prompt": "assistant\n"}),
    ],
)
def test_every_dialect_has_the_probabilities_of_a_choice(server, route, body):
    replies = {"bug": 0.35, "billing": 0.25, "other": 0.4}
    server.backend.script = Weighs(replies, after="assistant\n" if "prompt" in body else 'assistant\n"')
    asked = {"guided_choice": ["billing", "bug", "other"], "confidence": True, "think": False, "temperature": 0}
    field = server.http.post(f"/v1/{route}", json=body | asked).json()["thinkstrict"]["fields"][""]
    assert field["probabilities"] == pytest.approx(replies)
    assert field["confidence"] == 0.4


def test_python_has_the_probabilities_and_the_runner_up_beside_tools_too(server):
    server.backend.script = Weighs({"true": 0.7, "false": 0.3})
    for more in ({}, {"tools": [{"type": "function", "function": {"name": "look"}}]}):
        field = server.model.ask("?", bool, confidence=True, think=False, temperature=0, **more).fields[""]
        assert (field.probabilities, field.runner_up) == ({"true": 0.7, "false": 0.3}, ("false", 0.3))


def test_each_of_several_choices_has_its_own_fields(server):
    server.backend.script = Torn('"Ann"', '"Bo"')
    body = {"json_schema": TEXT, "confidence": True, "think": False, "n": 8, "seed": 1, "temperature": 1}
    choices = server.post("Ann and Bo", **body).json()["choices"]
    assert {each["message"]["content"] for each in choices} == {'"Ann"', '"Bo"'}
    assert all(evidence(each["thinkstrict"]) == {"": json.loads(each["message"]["content"])} for each in choices)
    streamed = [each for chunk in chunks(server.post("Ann and Bo", stream=True, **body)) for each in chunk["choices"]]
    ends = {each["index"]: each["thinkstrict"] for each in streamed if each["finish_reason"]}
    assert ends == {each["index"]: each["thinkstrict"] for each in choices}


def test_a_grounded_string_has_the_sources_spelling(ask):
    answer, report = ask([{"by": "Müller & Söhne GmbH"}], record(by=TEXT), grounded=True)
    assert answer == {"by": "MÜLLER &\nSöhne GmbH"} == {"by": evidence(report)["/by"]}


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [("To NYC", "New York", "NYC"), ("去北京吧", "北亰", "北京"), ('a "b" \\c', 'a "x"', 'a "b" \\c')],
)
def test_the_models_next_choice_is_taken_where_its_first_is_no_quote(ask, text, first, second):
    answer, report = ask([{"a": first}, {"a": second}], record(a=TEXT), text=text, grounded=True)
    assert (answer, report["overruled"]) == ({"a": second}, [])


def test_a_bare_number_becomes_a_grounded_string_only_if_the_source_has_it(ask):
    assert ask([{"a": 4}], record(a=TEXT), text="For 4", grounded=True)[0] == {"a": "4"}
    assert ask([{"a": 4}], record(a=TEXT), text="four", grounded=True)[0] == {"a": "four"}


def test_what_lacks_support_is_left_absent_wherever_it_may_be(ask):
    names = {"type": "array", "items": TEXT}
    item = record(name=TEXT, count=WHOLE)
    schema = record(
        ["city", "tags", "lines", "bank"],
        iban=TEXT,
        city=MAYBE,
        tags=names,
        lines={"type": "array", "items": item},
        bank={"anyOf": [record(name=TEXT), {"type": "null"}]},
    )
    lines = [{"name": "Xylophones", "count": 250}, {"name": "Bolts", "count": 250}]
    meant = {"iban": "XX12", "city": "Paris", "tags": ["Qat", "EUR", "Zinc"], "lines": lines, "bank": {"name": "Zed"}}
    answer, report = ask(Means(meant), schema, grounded=True)
    assert answer == {"city": None, "tags": ["EUR"], "lines": lines[1:], "bank": None}
    assert evidence(report) == {
        "/iban": None,
        "/city": None,
        "/tags/0": "EUR",
        "/lines/0/name": "Bolts",
        "/lines/0/count": "250",
        "/bank": None,
    }
    assert report["overruled"] == [] and "/iban, /city, /tags/0, /tags/2" in report["notes"][0]


def test_a_value_that_is_worked_out_stays_only_if_the_model_is_sure(ask):
    schema = record(sum={"type": ["integer", "null"]})
    assert ask([{"sum": 42}], schema, grounded=True)[0] == {"sum": 42}
    assert ask(Torn(*(f'{{"sum": {n}}}' for n in range(3, 9))), schema, grounded=True)[0] == {"sum": None}


@pytest.mark.parametrize("text", [BILL, "?!", "a"])
@pytest.mark.parametrize(
    "schema",
    [
        record(a=TEXT),
        record(a=TEXT | {"minLength": 120}),
        record(a=TEXT | {"maxLength": 2, "minLength": 2}),
        record([], a=TEXT) | {"minProperties": 1},
        record(a={"type": "array", "items": TEXT, "minItems": 1}),
    ],
)
def test_a_required_value_with_no_support_is_written_with_low_confidence(ask, schema, text):
    value = "Zq" * (schema["properties"]["a"].get("minLength", 2) // 2)
    meant = {"a": [value] if "items" in schema["properties"]["a"] else value}
    answer, report = ask(Means(meant), schema, text=text, grounded=True)
    assert answer["a"] and report["valid"] and max(confidences(report).values()) < DOUBTFUL


def test_x_grounded_frees_or_holds_one_property_and_all_below_it(ask):
    meant = {"a": "Zinc", "b": {"c": "Zinc"}}
    schema = record(a=MAYBE, b={"$ref": "#/$defs/b", "x-grounded": False}) | {"$defs": {"b": record(c=MAYBE)}}
    assert ask(Means(meant), schema, grounded=True)[0] == {"a": None, "b": {"c": "Zinc"}}
    schema = record(a=MAYBE, b=record(c=MAYBE) | {"x-grounded": True})
    assert ask(Means(meant), schema)[0] == {"a": "Zinc", "b": {"c": None}}


def test_a_string_with_an_enum_a_format_or_a_pattern_is_no_quote(ask):
    schema = record(a={"enum": ["paid", "due"]}, b=TEXT | {"format": "date"}, c=TEXT | {"pattern": "^[a-z]{3}$"})
    meant = {"a": "due", "b": "2031-08-18", "c": "eur"}
    assert ask([meant], schema, grounded=True)[0] == meant


def test_a_tools_arguments_are_judged_and_grounded(ask):
    tools = [{"type": "function", "function": {"name": "f", "parameters": record(["what"], city=TEXT, what=TEXT)}}]
    before, _, after = OURS.write([("f", "@")]).partition("@")
    answer, report = ask(Means({"city": "Paris", "what": "bolts"}, before, after), tools=tools, grounded=True)
    assert (answer, evidence(report)) == ({"what": "Bolts"}, {"/calls/0/city": None, "/calls/0/what": "Bolts"})


def test_a_prefill_is_never_changed(ask):
    meant = {"a": "Zinc", "b": "Bolts", "c": "Zinc"}
    answer, report = ask(
        Means(meant), record(a=MAYBE, b=MAYBE, c=MAYBE), prefill='{"a": "Zinc", "b": "Bo', grounded=True
    )
    assert answer == meant | {"c": None}
    assert evidence(report) == {"/a": None, "/b": "Bolts", "/c": None}


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_model_wants_a_grounded_string_is_a_quote_or_is_required_and_unsure(server, seed):
    server.backend.script = babbles
    schema = record(a=TEXT, b=MAYBE, c={"type": "array", "items": TEXT, "maxItems": 2})
    reply = server.chat(BILL, json_schema=schema, grounded=True, confidence=True, think=False, seed=seed, temperature=1)
    answer, required = json.loads(reply["content"]), reply["thinkstrict"]["fields"]["/a"]
    assert all(each in BILL for each in [answer["b"] or "", *answer["c"]])
    if answer["a"] not in BILL:  # such as 1;7, which is not respelled as 17
        assert letters(answer["a"]) in letters(BILL) and not required["evidence"] and required["confidence"] < DOUBTFUL


def test_python_has_the_fields_as_objects_that_point_into_its_own_arguments(server):
    server.backend.script = Continues('{"a": "Bern", "b": "Riga"}')
    reply = server.model.ask("To Riga", record(a=TEXT, b=TEXT), system="From Bern", confidence=True, think=False)
    assert [(each.evidence.message, each.evidence.start) for each in reply.fields.values()] == [("system", 5), (0, 3)]


def test_a_message_that_is_marked_as_no_source_is_no_evidence_and_begins_no_turn(server):
    server.backend.script = Continues('{"a": 120, "b": 77}')
    messages = [
        {"role": "user", "content": "Total 120"},
        {"role": "assistant", "content": "{}"},
        {"role": "user", "content": "Try again, such as with 77.", "source": False},
    ]
    report = server.chat(messages, json_schema=record(a=WHOLE, b=WHOLE), confidence=True, think=False)["thinkstrict"]
    assert evidence(report) == {"/a": "120", "/b": None}
    assert confidences(report)["/b"] < SURE < confidences(report)["/a"]


USE = {"type": "tool_use", "id": "1", "name": "f", "input": {}}


@pytest.mark.parametrize(("said", "then", "is_sure"), [("Noted.", "Now order B-2.", False), ([USE], [RESULT], True)])
def test_a_turn_begins_after_an_answer_and_not_after_a_call(server, said, then, is_sure):
    server.backend.script = Continues('{"total": 120, "city": "Riga"}')
    turns = zip(["user", "assistant", "user"], ["Order A-1: 120", said, then], strict=True)
    messages = [{"role": role, "content": content} for role, content in turns]
    reply = server.post(
        messages, "/v1/messages", json_schema=record(total=WHOLE, city=TEXT), confidence=True, think=False
    )
    assert (confidences(reply.json()["thinkstrict"])["/total"] > SURE) == is_sure


def test_an_absence_is_unsure_if_the_model_would_fill_it_in_when_asked_for_it_first(ask):
    def of(*others):
        script = Continues('{"city": "MI", "state": null}', *others)
        return confidences(ask(script, record(city=MAYBE, state=MAYBE), text="A table in MI")[1])["/state"]

    assert of('{"state": "MI"') < SURE < of()
