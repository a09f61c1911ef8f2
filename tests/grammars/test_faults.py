import pytest

from grammars import compile_gbnf, compile_schema, find_fault, lazy_root
from grammars.compose import either, free_text, repeated, sequence, tagged, text, triggered
from tests.vocabularies import admits

SET = compile_schema({"type": "array", "items": {"type": "integer"}, "uniqueItems": True})
LIST = compile_schema({"type": "array", "items": {"type": "integer"}})
STRING = compile_schema({"type": "string"})
CALL = tagged("<f>", SET, "</f>")
ALIKE = tagged("<f>", LIST, "</f>")

# The value at fault is marked «so».
ANSWERS = {
    "a whole answer": (SET, "[1, 2, «1»]"),
    "a valid whole answer": (SET, "[1, 2]"),
    "an answer with no schema": (compile_gbnf("root ::= .*"), "[1, 1]"),
    "the first of two faults": (triggered(["<f>"], [CALL]), "é <f>[1]</f> and <f>[2, «2»]</f><f>[3, 3]</f>"),
    "text with no tag": (triggered(["<f>"], [CALL]), "[1, 1]"),
    "a call in place of an answer": (either(CALL, STRING), "<f>[1, «1»]</f>"),
    "an answer in place of a call": (either(ALIKE, SET), "[1, «1»]"),
    "a valid call in place of an answer": (either(ALIKE, SET), "<f>[1, 1]</f>"),
    "plain text in place of an answer": (either(text("none"), SET), "none"),
    "a tag quoted in a string": (either(CALL, STRING), '"<f>[1, 1]</f>"'),
    "a tag quoted in free text": (sequence(tagged("(", free_text([")"]), ")"), CALL), "(<f>[1, 1]</f>)<f>[1]</f>"),
    "either of two schemas under one tag": (either(CALL, ALIKE), "<f>[1, 1]</f>"),
    "two schemas in turn under one tag": (sequence(ALIKE, CALL), "<f>[1, 1]</f><f>[1, «1»]</f>"),
    "the schema that the model followed": (either(compile_schema({"type": "null"}), SET), "[1, «1»]"),
    "values with no tag at all": (repeated(SET, 1, None), "[1][2, «2»]"),
    "values between separators": (repeated(SET, 0, 5, "\n"), "[1]\n[1]\n[3, «3»]"),
    "a value after free text": (sequence(free_text(["["]), SET), "so: [4, «4»]"),
    "a number before digits": (sequence(compile_schema({"type": "integer", "maximum": 9}), text("00")), "500"),
}


@pytest.mark.parametrize(("grammar", "marked"), ANSWERS.values(), ids=ANSWERS)
def test_the_value_at_fault_is_found_and_nothing_else(grammar, marked):
    answer = marked.replace("«", "").replace("»", "")
    assert admits(grammar.gbnf, answer)
    fault = find_fault(grammar, answer)
    expected = (marked.index("«"), marked.index("»") - 1, "uniqueItems") if "«" in marked else None
    assert (fault and (fault.start, fault.end, fault.keyword)) == expected


def test_a_value_may_use_flexible_whitespace():
    grammar = tagged("<f>", compile_schema({"type": "array", "uniqueItems": True}, whitespace="flexible"), "</f>")
    layouts = ["<f>[\n  1,\n  2\n]</f>", "<f> [1]</f>", "<f>[1]\n</f>"]
    admitted = [answer for answer in layouts if admits(grammar.gbnf, answer)]
    assert admitted
    assert [answer for answer in admitted if find_fault(grammar, answer)] == []
    assert find_fault(grammar, "<f>[\n  1,\n  1\n]</f>").keyword == "uniqueItems"


def test_an_answer_under_the_lazy_root_is_checked_without_its_thought():
    assert find_fault(lazy_root(CALL), "<f>[1]</f>") is None
    assert find_fault(lazy_root(SET), "[1, 1]").start == 4


def test_an_answer_that_the_grammar_would_refuse_does_not_pass():
    assert find_fault(CALL, "<f>[1").keyword == "grammar"
