import random
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter

from grammars import compile_schema
from tests.scripted import Continues
from tests.vocabularies import admits
from tests.walks import walks
from thinkstrict.client.decimals import json_schema_of
from thinkstrict.client.schema import validated
from thinkstrict.prompt.outline import outline
from thinkstrict.server.fields.sloppy import plain_schema

LONG = "0.1234567890123456789"


class Exact(BaseModel):
    kind: Literal["exact"]
    amount: Decimal


class Rough(BaseModel):
    kind: Literal["rough"]
    amount: float = Field(strict=True)


class Account(BaseModel):
    balance: Decimal = Field(alias="Balance", strict=True)
    parent: "Account | None" = None


def test_a_value_has_the_digits_that_the_model_wrote(model, server):
    server.backend.script = Continues(f"[19.90, {LONG}, 5]")
    assert list(map(str, model.ask("How much?", list[Decimal], think=False).value)) == ["19.90", LONG, "5"]


def test_text_is_no_decimal(model, server):
    server.backend.script = Continues('"13.80 EUR"', "13.80")
    assert str(model.ask("How much?", Decimal, think=False).value) == "13.80"


@pytest.mark.parametrize(
    ("kind", "answer", "value"),
    [
        (Decimal | None, "1.10", Decimal("1.10")),
        (list[Decimal | Literal["none"] | int], '[1.10, "none"]', [Decimal("1.10"), "none"]),
        (dict[str, Decimal], '{"a": 1.10}', {"a": Decimal("1.10")}),
        (tuple[float, Decimal, str], '[1.10, 1.10, "1.10"]', (1.1, Decimal("1.10"), "1.10")),
        (
            list[Exact | Rough],
            '[{"kind": "exact", "amount": 1.10}, {"kind": "rough", "amount": 1.10}]',
            [Exact(kind="exact", amount=Decimal("1.10")), Rough(kind="rough", amount=1.1)],
        ),
        (
            Account,
            '{"Balance": 1, "parent": {"Balance": 1.10}}',
            Account(Balance=Decimal(1), parent=Account(Balance=Decimal("1.10"))),
        ),
    ],
)
def test_digits_are_kept_at_any_depth_and_other_values_keep_their_types(kind, answer, value):
    assert repr(validated(TypeAdapter(kind), answer)) == repr(value)


@pytest.mark.parametrize(
    ("limits", "valid", "invalid"),
    [
        ({"ge": 0, "lt": Decimal("20.5")}, ["0", "19.90", LONG], ["-1", "20.5"]),
        ({"decimal_places": 2}, ["123456.90"], ["1.234"]),
        ({"max_digits": 5, "decimal_places": 2, "ge": 1}, ["999.99", "19.90"], ["1000", "0.5", "1.234"]),
        ({"max_digits": 4}, ["9999", "-1.234", "19.90"], ["10000", "12.345"]),
        ({"max_digits": 28}, [LONG, "19.90"], []),
        ({"decimal_places": 1, "multiple_of": Decimal("0.25")}, ["1.5"], ["1.25", "1.1"]),
    ],
)
def test_the_grammar_keeps_a_fields_limits(limits, valid, invalid):
    adapter = TypeAdapter(Annotated[Decimal, Field(**limits)])
    grammar = compile_schema(json_schema_of(adapter))
    assert [each for each in (*valid, *invalid, '"1"') if admits(grammar.gbnf, each)] == valid
    for text in walks(grammar.gbnf, random.Random(0), 50):
        assert validated(adapter, text) == Decimal(text)


def test_the_prompt_shows_a_number():
    class Bill(BaseModel):
        total: Decimal | None = Field(max_digits=4)
        fee: Decimal = Decimal("1.5")

    assert outline(json_schema_of(TypeAdapter(Bill)), null_for_absent=False).text.splitlines()[1:] == [
        '- "total" (number or null, at most 4 digits)',
        '- "fee" (number, default 1.5, optional)',
    ]


@pytest.mark.parametrize(
    ("ending", "valid"),
    [
        (r"\d*\.?\d*$", ["19.90", "1.234", "1234.5", "123456"]),
        (r"\d*\.?\d{0,2}0*$", ["19.90", "1234.5", "123456"]),
        (r"(?:\d{0,5}|(?=[\d.]{1,6}0*$)\d*\.\d*0*$)", ["19.90", "1.234", "1234.5"]),
        (r"(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)", ["19.90"]),
    ],
)
def test_the_server_knows_a_decimal_by_the_pattern_of_pydantic_2_12(ending, valid):
    text = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*" + ending}
    schema = plain_schema({"anyOf": [{"type": "number", "minimum": 0.0}, text, {"type": "null"}]}, "schema")
    answers = ["null", "19.90", "1.234", "1234.5", "123456", "-1", '"13.80 EUR"', '"1"']
    assert [each for each in answers if admits(compile_schema(schema).gbnf, each)] == ["null", *valid]


def test_the_server_leaves_a_union_of_a_number_and_any_text():
    schema = {"anyOf": [{"type": "number"}, {"type": "string"}]}
    assert plain_schema(schema, "schema") == schema
