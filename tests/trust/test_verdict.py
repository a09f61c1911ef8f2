"""Judging and grounding, for a model that is sure of all that it writes."""

import json
import random
import re
from decimal import Decimal

import pytest

from grammars.schema import Freedom, compile_for_engine
from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.trust.chances import Trace
from thinkstrict.trust.sources import Source
from thinkstrict.trust.verdict import Judge, Written

TEXT, NUMBER, MAYBE = {"type": "string"}, {"type": "number"}, {"type": ["string", "null"]}
SURE = 0.75


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def judged(text, schema, value, *, grounded=True, thought=""):
    sources = [Source(0, text)] if isinstance(text, str) else text
    grammar = compile_for_engine(schema, "fixed", Freedom())
    judge = Judge(grammar, AnswerFormat("json"), sources, grounded=grounded, has_images=False)
    answer = json.dumps(value, ensure_ascii=False).encode()
    verdict = judge.verdict(Written(answer, answer, b"", True, {}, (Trace(),), thought))
    return json.loads(verdict.text), {each.pointer: each for each in verdict.fields}


def unsure(fields):
    return [pointer for pointer, each in fields.items() if each.confidence < SURE]


@pytest.mark.parametrize(
    ("text", "wrote", "kept", "evidence"),
    [
        ("15 mg at night, 1,5 mg by day", "1.5", "1.5", "1,5"),
        ("15 mg at night, 1,5 mg by day", "1.5 MG", "1.5 MG", "1,5 mg"),
        ("It was \u22125 °C", "-5 °C", "\u22125 °C", "\u22125 °C"),
        ("It was \u22125 °C", "-5", "-5", "\u22125"),
        ("1.500 €", "1500", "1500", "1.500"),
        ("17.08.2031", "2031-08-17", "2031-08-17", "17.08.2031"),
    ],
)
def test_a_right_value_keeps_its_meaning_and_has_its_evidence(text, wrote, kept, evidence):
    answer, fields = judged(text, record(a=MAYBE), {"a": wrote})
    assert (answer["a"], fields["/a"].evidence.text, unsure(fields)) == (kept, evidence, [])


@pytest.mark.parametrize(
    ("text", "wrote", "kept"),
    [
        ("Paid 25/06/18 11:18", {"a": "2023-06-25"}, {"a": "2018-06-25"}),
        ("Paid 6/25/18", {"a": "2023-06-25"}, {"a": "2018-06-25"}),
        ("Paid 24/06/18", {"a": "2024-06-18"}, None),
        ("Paid 25/06/2018", {"a": "2023-06-25"}, None),
        ("From 25/06/18 for a year", {"a": "2019-06-25", "b": "2018-06-25"}, None),
        ("From 25/06/18 to 25/06/19", {"a": "2023-06-25"}, None),
    ],
)
def test_a_date_gets_the_year_that_is_written_in_two_digits_and_is_flagged(text, wrote, kept):
    answer, fields = judged(text, record(**dict.fromkeys(wrote, TEXT | {"format": "date"})), wrote)
    assert (answer, fields["/a"].wanted) == (kept or wrote, kept and wrote["a"])
    assert not kept or (unsure(fields) == ["/a"] and fields["/a"].evidence.text in text)


def quantity(rng):
    sign, number = (
        rng.choice(["", "", "-", "\u2212", "<"]),
        rng.choice(["15", "1.5", "1,5", ".15", "1.500", "1500", "1-5"]),
    )
    return sign + number + rng.choice(["", " mg", " MG", "mg", "%", " €", " $"])


def grade(rng):
    return rng.choice(["A", "a", "C"]) + rng.choice(["", "-", "+", "++", "#"])


def meaning(text):
    """As a program would read it, which takes no comma for a point."""
    marks = re.findall(r"[-<]|[.,]?\d+|[%€$+#]", text.replace("\u2212", "-"))
    return marks, re.sub(r"[^a-z]", "", text.lower())


@pytest.mark.parametrize("seed", range(4))
def test_respelling_a_value_never_changes_its_meaning(seed):
    rng, respelled = random.Random(seed), 0
    for _ in range(250):
        kind = rng.choice([quantity, grade])
        text, value = " and then ".join(kind(rng) for _ in range(12)), kind(rng)
        answer, _ = judged(text, record(a=TEXT), {"a": value})
        assert meaning(answer["a"]) == meaning(value), (text, value)
        respelled += answer["a"] != value
    assert respelled > 10


@pytest.mark.parametrize(
    ("kind", "invented", "given"),
    [
        ({"pattern": "^INV-\\d+$"}, "INV-1234", "inv - 1234"),
        ({"format": "email"}, "anna@example.com", "Anna@Example.com"),
    ],
)
def test_a_string_under_a_pattern_or_a_format_is_held_to_the_source(kind, invented, given):
    assert judged("Thanks for your order.", record(a=MAYBE | kind), {"a": invented})[0] == {"a": None}
    for grounded in (True, False):
        answer, fields = judged("Thanks for your order.", record(a=TEXT | kind), {"a": invented}, grounded=grounded)
        assert (answer, unsure(fields)) == ({"a": invented}, ["/a"])
    answer, fields = judged(f"See {given} for more.", record(a=MAYBE | kind), {"a": invented})
    assert (answer, fields["/a"].evidence.text, unsure(fields)) == ({"a": invented}, given, [])


@pytest.mark.parametrize(
    ("kind", "value"), [({"format": "date"}, "2031-08-18"), ({"pattern": "^\\d\\d:\\d\\d$"}, "17:30")]
)
def test_a_date_or_a_time_may_be_worked_out(kind, value):
    assert judged("Tomorrow, at half past five.", record(a=MAYBE | kind), {"a": value})[0] == {"a": value}


@pytest.mark.parametrize(
    ("text", "value", "thought", "is_sure"),
    [
        ("Thanks for your order.", 100, "", False),
        ("Thanks for your order.", 100, "Say 10 at 10 each, so 100.", False),
        ("Order 7 has 12 lamps.", 59.9, "I assume 59.90.", False),
        ("12 lamps at 2.50", 30, "", True),
        ("80 plus 19% tax", 95.2, "", True),
        ("We had three crates of 17 apples, and sold 9.", 42, "", True),
        ("A refund of 12.50", -12.5, "", True),
        ("1, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37", 1152, "", False),
        ("1, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37", 1152, "31 * 37 = 1147, and 5 more are 1152.", True),
    ],
)
def test_a_number_is_unsure_unless_the_source_has_it_or_gives_it(text, value, thought, is_sure):
    answer, fields = judged(text, record(a=NUMBER), {"a": value}, thought=thought)
    assert (answer, not unsure(fields)) == ({"a": value}, is_sure)


def test_a_listed_number_is_a_choice_and_needs_no_source():
    assert not unsure(judged("Lovely!", record(stars={"enum": [1, 2, 3]}), {"stars": 3})[1])


ITEMS = record(items={"type": "array", "items": record(name=TEXT, count=NUMBER, amount=NUMBER)}, total=NUMBER)


def test_a_sum_of_the_answers_own_numbers_is_worked_out_even_in_a_long_text():
    text = " and ".join(map(str, range(9000, 9020))) + "\nBolts 2 10.25\nNuts 3 7.10"
    items = [{"name": "Bolts", "count": 2, "amount": 10.25}, {"name": "Nuts", "count": 3, "amount": 7.1}]
    assert not unsure(judged(text, ITEMS, {"items": items, "total": 17.35})[1])
    assert unsure(judged(text, ITEMS, {"items": items, "total": 18.35})[1]) == ["/total"]


def line_of(text, field):
    return text.count("\n", 0, field.evidence.start)


@pytest.mark.parametrize("last", ["Crew: 5", "Crew\n5", "with 5 crew"])
def test_the_evidence_is_the_place_that_has_the_keys_label(last):
    text = "pack 5\n" * 40 + last + "\npack 5" * 40
    assert line_of(text, judged(text, record(crew=NUMBER), {"crew": 5})[1]["/crew"]) == 40 + last.count("\n")


def test_an_items_values_are_found_on_its_own_line():
    text = "Page 2\nTotal 5.00\nWashers 2 5.00\nBolts 2 5.00\nNuts 2 5.00"
    items = [{"name": name, "count": 2, "amount": 5} for name in ("Nuts", "Bolts")]
    _, fields = judged(text, ITEMS, {"items": items, "total": 5})
    assert [line_of(text, each) for each in fields.values()] == [4, 4, 4, 3, 3, 3, 1]


@pytest.mark.parametrize(
    ("now", "place", "is_sure"),
    [
        ("Order B-2 came to 120.50 as well.", 2, True),
        ("Order B-2 has no price yet.", 0, False),
        ("Now the order for Bruno, which has no price yet.", 0, False),
        ("Here is my second order: some lamps.", 0, False),
        ("And what was the total?", 0, True),
    ],
)
def test_the_answered_turn_comes_first_and_a_value_of_another_subject_is_unsure(now, place, is_sure):
    sources = [Source("system", "Be brief.", None), Source(0, "Order A-1. Total: 120.50", 1), Source(2, now)]
    _, fields = judged(sources, record(total=NUMBER), {"total": 120.5})
    assert (fields["/total"].evidence.place, not unsure(fields)) == (place, is_sure)


def test_a_huge_number_is_judged_like_any_other():
    grammar = compile_for_engine(NUMBER, "fixed", Freedom())
    judge = Judge(grammar, AnswerFormat("json"), [Source(0, "9" * 5000 + " and 0")], grounded=False, has_images=False)
    for answer in (b"1E+999999", b"1e-999999", b"-0", b"9" * 400):
        [field] = judge.verdict(Written(answer, answer, b"", True, {}, (Trace(),), "1 + 1")).fields
        assert bool(field.evidence) == (Decimal(answer.decode()) == 0)


@pytest.mark.parametrize(("phone", "is_sure"), [("555-0142", False), ("n/a", True), ("-", True), ("\nAge: 3", True)])
def test_a_null_is_unsure_if_the_text_has_something_after_its_label(phone, is_sure):
    text, value = f"Name: Anna Berg\nPhone: {phone}", {"name": "Anna Berg", "phone": None}
    answer, fields = judged(text, record(name=TEXT, phone=MAYBE), value)
    assert (answer, not unsure(fields)) == (value, is_sure)


def test_a_number_from_another_row_or_from_the_footer_is_no_evidence_for_an_item():
    text = "1 Bolts 2 10.25\n2 Nuts 2 7.10\n3 Pins 2 4.40\nTotal 21.75\nPage 1 of 4"
    items = [{"name": "Bolts", "count": 2, "amount": 10.25}, {"name": "Nuts", "count": 1, "amount": 7.1}]
    _, fields = judged(text, ITEMS, {"items": items, "total": 21.75})
    assert (unsure(fields), fields["/items/1/count"].evidence) == (["/items/1/count"], None)


def test_a_zero_is_not_taken_from_a_phone_number_if_the_text_has_another():
    assert judged("Tel. 94 26 00\nVAT 0,00 €", record(tax=NUMBER), {"tax": 0})[1]["/tax"].evidence.text == "0,00"
