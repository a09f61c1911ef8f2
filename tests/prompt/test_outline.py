from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, Field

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
        {"type": "array", "items": {"properties": {"a": {}}}},
        {"properties": {"a": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}},
        {"properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"properties": {"a": {"$ref": "#/$defs/a"}}}}},
        {"properties": {"a": {}}, "dependentRequired": {"a": ["b"]}},
        {"properties": {"a": {}}, "additionalProperties": {"type": "string"}},
        {"properties": {"a": {}}, "required": ["b"]},
    ],
)
def test_a_schema_that_a_list_of_keys_would_misstate_has_no_outline(schema):
    assert outline(schema, null_for_absent=True) is None
