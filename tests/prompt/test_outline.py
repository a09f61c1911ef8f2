from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from thinkstrict.prompt.ask import Constraint
from thinkstrict.prompt.hints import describe
from thinkstrict.prompt.outline import outline


class Line(BaseModel):
    what: str = Field(description="As\nwritten")
    count: int = Field(ge=1)


class Bill(BaseModel):
    """A bill."""

    issued: date | None
    currency: Literal["EUR", "other"]
    lines: list[Line]


def test_a_class_is_shown_as_its_keys_with_their_types_limits_and_descriptions():
    shown = outline(Bill.model_json_schema(), null_for_absent=False)
    assert shown.has_null
    assert shown.text.splitlines() == [
        "A bill.",
        "Answer with a JSON object that has these keys:",
        '- "issued" (string or null, format date)',
        '- "currency" ("EUR" or "other")',
        '- "lines" (array, each item: object)',
        '  - "what" (string): As written',
        '  - "count" (integer, minimum 1)',
    ]


@pytest.mark.parametrize(("null_for_absent", "traits"), [(True, "string or null"), (False, "string, optional")])
def test_an_optional_key_is_shown_as_nullable_where_null_leaves_it_out(null_for_absent, traits):
    shown = outline({"properties": {"a": {"type": "string"}}}, null_for_absent=null_for_absent)
    assert (shown.text.splitlines()[-1], shown.has_null) == (f'- "a" ({traits})', null_for_absent)


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {},
        {"type": "object"},
        {"type": "array", "prefixItems": [{"type": "string"}]},
        {"type": "array", "items": {"$ref": "#"}},
        {"type": ["string", "array"], "items": {"type": "string"}},
        {"properties": {"a": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}},
        {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"properties": {"a": {"$ref": "#/$defs/a"}}}}},
        {"properties": {"a": {}}, "dependentRequired": {"a": ["b"]}},
        {"properties": {"a": {}}, "additionalProperties": {"type": "string"}},
        {"properties": {"a": {}}, "required": ["b"]},
    ],
)
def test_a_schema_that_a_list_of_keys_would_misstate_has_no_outline(schema):
    assert outline(schema, null_for_absent=True) is None


QUOTE = 'Begin your answer with the double quote (").'
LINE = ['- "what" (string): As written', '- "count" (integer, minimum 1)']
ROOTS = [
    (Literal["a", 'b"'], ['only one of these JSON strings, in its double quotes: "a", "b\\"".', QUOTE]),
    (Literal[1, "many"], ['only one of these JSON values: 1, "many".']),
    (bool, ["only the JSON value true or false."]),
    (float, ["only a JSON number in digits."]),
    (Annotated[int, Field(ge=1)], ["only a whole JSON number in digits (minimum 1)."]),
    (str, ["only a JSON string in double quotes.", QUOTE]),
    (date, ["only a JSON string in double quotes (format date).", QUOTE]),
    (list, ["only a JSON array in square brackets."]),
    (list[float | None], ["only a JSON array in square brackets. Each item is null or a JSON number in digits."]),
    (list[Line], ["only a JSON array in square brackets. Each item is a JSON object that has these keys:", *LINE]),
    (Line, ["a JSON object that has these keys:", *LINE]),
]


@pytest.mark.parametrize(("kind", "lines"), ROOTS)
def test_every_kind_of_root_is_shown_in_words_and_so_is_its_being_nullable(kind, lines):
    def shown(kind):
        return outline(TypeAdapter(kind).json_schema(), null_for_absent=False).text

    assert shown(kind) == "Answer with " + "\n".join(lines)
    assert shown(kind | None) == f"{shown(kind)}\nIf the answer is not given, write only null instead."


@pytest.mark.parametrize("schema", [{"enum": ["a", None]}, {"type": ["string", "null"]}])
def test_a_root_that_may_be_null_gets_no_hint_about_keys(schema):
    hints = describe(Constraint("json_schema", schema))
    assert (hints.before.endswith("write only null instead."), hints.after) == (True, "")


def test_a_roots_description_and_format_are_explained():
    schema = {"type": "string", "format": "date", "description": "The day of the sale"}
    lines = describe(Constraint("json_schema", schema)).before.splitlines()
    assert (lines[0], lines[-1]) == ("The day of the sale", "Write format date as YYYY-MM-DD.")


def test_options_are_shown_with_their_descriptions():
    team = {"oneOf": [{"const": "bug", "description": "It is\nbroken"}, {"const": "other"}]}
    assert describe(Constraint("json_schema", team)).text.splitlines()[:4] == [
        "Answer with only one of these JSON strings, in its double quotes:",
        '- "bug": It is broken',
        '- "other"',
        QUOTE,
    ]
    assert outline({"properties": {"team": team}, "required": ["team"]}, null_for_absent=True).text.splitlines()[
        1:
    ] == [
        '- "team" ("bug" or "other")',
        '  - the value "bug": It is broken',
        '  - the value "other"',
    ]
