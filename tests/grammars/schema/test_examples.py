import json

import pytest

from grammars import GrammarError, compile_schema
from tests.vocabularies import admits

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def keys(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


@pytest.mark.parametrize(
    ("example", "meant"),
    [
        ({"name": "string", "age": "integer"}, keys(name=TEXT, age=WHOLE)),
        ({"name": "Ann", "age": 3}, keys(name=TEXT, age=WHOLE)),
        ({"name": TEXT, "age": WHOLE}, keys(name=TEXT, age=WHOLE)),
        ({"sum": 1.5, "paid": False}, keys(sum={"type": "number"}, paid={"type": "boolean"})),
        ({"day": "date", "by": None}, keys(day=TEXT | {"format": "date"}, by={"type": ["string", "null"]})),
        ({"to": {"zip": "int"}, "tags": ["a"]}, keys(to=keys(zip=WHOLE), tags={"type": "array", "items": TEXT})),
        ({"title": "string", "description": "string"}, keys(title=TEXT, description=TEXT)),
        ({"id": 7, "title": "Dune"}, keys(id=WHOLE, title=TEXT)),
        ({"name": "string", "type": "string"}, keys(name=TEXT, type=TEXT)),
        ({"name": "Ann", "type": "buyer", "format": "PDF"}, keys(name=TEXT, type=TEXT, format=TEXT)),
        ({"by": "Ann", "items": [{"n": 1}]}, keys(by=TEXT, items={"type": "array", "items": keys(n=WHOLE)})),
    ],
)
def test_an_example_is_refused_with_the_schema_that_was_meant(example, meant):
    with pytest.raises(GrammarError, match="an example of an answer") as raised:
        compile_schema(example)
    assert json.loads(str(raised.value).partition("; write ")[2]) == meant
    assert compile_schema(meant).notes == ()


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"title": "Anything", "description": "Any value", "id": "any", "default": 1, "examples": [1]},
        {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": {"a": TEXT}, "x-grounded": False},
        {"type": "string", "title": "string", "widget": "textarea"},
        {"format": "date", "widget": "calendar"},
        {"items": TEXT, "widget": "list"},
    ],
)
def test_a_schema_with_only_annotations_or_with_stray_keys_is_no_example(schema):
    assert admits(compile_schema(schema).gbnf, '"2031-08-17"')


def test_an_example_inside_a_schema_gets_a_note():
    [note] = compile_schema({"type": "array", "items": {"name": "string"}}).notes
    assert note.startswith("#/items: this is an example")
    assert note.endswith(json.dumps(keys(name=TEXT)))
