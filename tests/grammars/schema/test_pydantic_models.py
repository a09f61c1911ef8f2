"""Random walks of a model's grammar pass the class's own validation."""

import datetime
import enum
import ipaddress
import random
import uuid
from typing import Annotated, Any, Literal

import pydantic
import pytest
from pydantic import BaseModel, Field, TypeAdapter

from grammars.schema import compile_schema, find_value_fault
from tests.walks import walks


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    weight: float = Field(1, gt=0, lt=100)


class Tree(BaseModel):
    label: str = Field(min_length=1, max_length=3)
    children: list["Tree"] = []
    twin: "Tree | None" = None


class Order(BaseModel, extra="forbid"):
    id: uuid.UUID
    code: str = Field(pattern=r"^[A-Z]{2}\d{2,3}$", alias="order code")
    placed: datetime.datetime
    price: float = Field(ge=0, le=1000, multiple_of=0.25)
    colours: set[Colour] = set()
    extra: Any = None


TYPES = {
    "date": datetime.date,
    "datetime": datetime.datetime,
    "aware datetime": pydantic.AwareDatetime,
    "time": datetime.time,
    "timedelta": datetime.timedelta,
    "UUID": uuid.UUID,
    "UUID4": pydantic.UUID4,
    "URL": pydantic.AnyUrl,
    "email": pydantic.EmailStr,
    "IPv4": ipaddress.IPv4Address,
    "IPv6": ipaddress.IPv6Address,
    "any address": pydantic.IPvAnyAddress,
    "set": Annotated[set[Annotated[int, Field(ge=0, le=5)]], Field(min_length=3)],
    "open set": frozenset[str],
    "tuple": tuple[int, str, bool],
    "open tuple": tuple[float, ...],
    "dict": dict[str, list[int]],
    "dict by enum": dict[Colour, int],
    "dict by UUID": dict[uuid.UUID, bool],
    "recursion": Tree,
    "discriminated union": list[Annotated[Cat | Dog, Field(discriminator="kind")]],
    "record": Order,
}

#: Their schemas allow more than their classes do, as docs/schemas.md lists.
SAYING_LESS = {
    "HttpUrl": pydantic.HttpUrl,
    "dict by int": dict[int, int],
    "past date": pydantic.PastDate,
    "naive datetime": pydantic.NaiveDatetime,
    "network": ipaddress.IPv4Network,
    "Json": pydantic.Json,
    "Base64Str": pydantic.Base64Str,
    "FilePath": pydantic.FilePath,
}


def answers(adapter, count):
    grammar = compile_schema(adapter.json_schema())
    texts = walks(grammar.gbnf, random.Random(0), count)
    return [text for text in texts if not find_value_fault(grammar.checks[0].schema, text)]


@pytest.mark.parametrize("count", [25, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", TYPES.values(), ids=TYPES)
def test_the_class_takes_every_answer(kind, count):
    adapter = TypeAdapter(kind)
    texts = answers(adapter, count)
    assert len(texts) > count // 2
    for text in texts:
        adapter.validate_json(text)


@pytest.mark.parametrize("kind", SAYING_LESS.values(), ids=SAYING_LESS)
def test_a_listed_type_refuses_some_answers_that_its_schema_allows(kind):
    adapter = TypeAdapter(kind)
    with pytest.raises(pydantic.ValidationError):
        for text in answers(adapter, 100):
            adapter.validate_json(text)


@pytest.mark.parametrize("scheme", ["http", "https", "ws", "ftp", "file"])
def test_a_web_url_has_a_host_and_port_that_pydantic_takes(scheme):
    grammar = compile_schema({"type": "string", "format": "uri", "pattern": f"^{scheme}:"})
    texts = walks(grammar.gbnf, random.Random(0), 150)
    assert len(texts) > 100
    for text in texts:
        TypeAdapter(pydantic.AnyUrl).validate_json(text)
