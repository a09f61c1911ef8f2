import pytest

from grammars import compile_schema
from tests.scripted import Says, run, tagged

WORDS = tagged('",\n', "{\n", "250", "null", " null")


def overruled(schema, *wanted):
    grammar = compile_schema({"type": "object", "properties": {"a/b": schema}, "required": ["a/b"]})
    outcome = run(WORDS, Says(*wanted), grammar=grammar)
    assert outcome.end.finish_reason == "stop"
    return outcome.end.overruled


@pytest.mark.parametrize(
    ("schema", "value", "pointer"),
    [
        ({"type": "integer", "minimum": 0, "maximum": 100}, "250", "/a~1b"),
        ({"type": "integer", "minimum": 0, "maximum": 9}, "2.5", "/a~1b"),
        ({"type": "integer", "minimum": 0, "maximum": 9}, "null", "/a~1b"),
        ({"type": "string", "maxLength": 3}, '"oak tree"', "/a~1b"),
        ({"enum": ["oak", "elm"]}, '"ash"', "/a~1b"),
        ({"type": "array", "items": {"enum": ["oak", "elm"]}, "maxItems": 2}, '["oak", "ash"]', "/a~1b/1"),
        ({"type": "array", "items": {"type": "boolean"}, "maxItems": 1}, "[true,", "/a~1b"),
    ],
)
def test_a_value_that_the_grammar_bent_is_pointed_at(schema, value, pointer):
    assert overruled(schema, '{"a/b": ', value, "}") == (pointer,)


@pytest.mark.parametrize(
    "wanted",
    [
        ['{"a/b": "oak"}'],
        ["{\n", '"a/b": "oak"\n'],
        ['{"a/b": "oak', '",\n'],
        ['`"x/y": "oak"}'],
    ],
)
def test_layout_and_keys_do_not_count(wanted):
    assert overruled({"type": "string", "maxLength": 3}, *wanted) == ()
