"""Seeded random GBNF, regexes and schemas for the fuzzer: mostly well-formed, with random mutations."""

import random
from collections.abc import Callable
from typing import Any

_COUNTS = ["*", "+", "?", "{2}", "{0,3}", "{2,}", "{0}", "{3,1}", "{1,2500}", "{99999999999}"]
_SCRAPS = [
    *"\"'[]()|*+?{},\\^$-.<>!#/:=&\n\r\0 é😀\ud800",
    "::=",
    "\\x",
    "\\u00",
    "(?",
    "{,",
    "root",
    "\\p{",
    "9" * 5000,
]
_GBNF_LEAVES = [
    '"a"',
    '"ab"',
    '""',
    "[ab]",
    "[^a]",
    "[z-a]",
    ".",
    '"\\n"',
    '"é"',
    "[\\x00-\\U0010ffff]",
    "<[5]>",
    "/a+/",
]
_REGEX_LEAVES = [
    *"ab.^$é😀",
    *[r"\d", r"\W", r"\s", r"\b", r"\B", r"\1", r"\x41", r"\u{1F600}", r"\ud83d", r"\0", r"\cA", r"\p{Lu}", r"\P{L}"],
    *["[a-c]", "[^a]", "[]", "[^]", r"[\d-z]", "[[:alpha:]]", "", "(?i)", r"\Z", r"\k<n>"],
]
_GROUPS = ["(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?<n>", "(?P<n>", "(?i:", "(?>"]
_TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
_KEYS = ["a", "b", "ab", "", "é", 'q"', "a/b", "$ref", "\0"]
_NUMBERS = [0, 1, 2, 3, -1, 7, 0.5, 0.01, -2.5, 100, 2500, 1e-9, 1e308, 5e-324, 2**63, -(10**30)]
_DRAFTS = ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#", "x"]
_REFERENCES = ["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/allOf/0", "#a", "#/type", "#/%", "urn:a", "//["]


def gbnf(rng: random.Random) -> str:
    names = ["root", "one", "two_2"][: rng.randint(1, 3)]
    rules = (f"{name} ::= {_expression(rng, _GBNF_LEAVES + names, ['('], ' ', 4)}" for name in names)
    return _damaged(rng, "\n".join(rules))


def regex(rng: random.Random) -> str:
    return _damaged(rng, _expression(rng, _REGEX_LEAVES, _GROUPS, "", 4))


def schema(rng: random.Random, depth: int = 3) -> Any:
    if rng.random() < 0.1 or not depth:
        return rng.choice([True, True, False, {}, {"type": rng.choice(_TYPES)}, {"$ref": rng.choice(_REFERENCES[:3])}])
    made = {"$defs": {"a": schema(rng, 2), "b": schema(rng, 1)}} if depth == 3 else {}
    for names in rng.sample(list(_KEYWORDS), rng.randint(1, 3)):
        made[rng.choice(names.split())] = _value(rng) if rng.random() < 0.04 else _KEYWORDS[names](rng, depth - 1)
    return made


def _expression(rng: random.Random, leaves: list[str], groups: list[str], space: str, depth: int) -> str:
    if not depth or rng.random() < 0.25:
        return rng.choice(leaves)
    left, right = (_expression(rng, leaves, groups, space, depth - 1) for _ in range(2))
    count = rng.choice(_COUNTS[: rng.choice([6, 6, None])])
    return rng.choice([left + space + right, f"{rng.choice(groups)}{left}|{right})", f"({left}){count}"])


def _damaged(rng: random.Random, text: str) -> str:
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randint(0, len(text))
        scrap = rng.choice([rng.choice(_SCRAPS), text[at : at + 4] * rng.choice([2, 2, 300])])
        text = text[:at] + scrap + text[at + rng.randint(0, 2) :]
    return text


def _value(rng: random.Random, depth: int = 2) -> Any:
    inner = [_value(rng, depth - 1) for _ in range(rng.randint(0, depth))]
    return rng.choice(
        [None, True, rng.choice(_NUMBERS), rng.choice(_KEYS), inner, dict(zip(_KEYS, inner, strict=False))]
    )


def _keys(rng: random.Random) -> list[str]:
    return rng.sample(_KEYS[: rng.choice([3, None])], rng.randint(0, 3))


#: Each group of keywords that take the same kind of value, with a generator of such values.
_KEYWORDS: dict[str, Callable[[random.Random, int], Any]] = {
    "type": lambda rng, _: rng.choice([rng.choice(_TYPES), rng.sample(_TYPES, 2)]),
    "const default": lambda rng, _: _value(rng),
    "enum": lambda rng, _: [_value(rng) for _ in range(rng.randint(0, 4))],
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf": lambda rng, _: rng.choice(_NUMBERS),
    "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains": (
        lambda rng, _: rng.choice([0, 1, 2, 3, 2500, 10**12])
    ),
    "uniqueItems nullable": lambda rng, _: rng.random() < 0.8,
    "pattern": lambda rng, _: regex(rng),
    "format": lambda rng, _: rng.choice(["date", "date-time", "email", "uri", "uuid", "ipv6", "regex", "int32"]),
    "required": lambda rng, _: _keys(rng),
    "dependentRequired dependencies": lambda rng, _: {key: _keys(rng) for key in _keys(rng)},
    "properties properties dependentSchemas": lambda rng, depth: {key: schema(rng, depth) for key in _keys(rng)},
    "patternProperties": lambda rng, depth: {regex(rng): schema(rng, depth)},
    "items additionalProperties contains propertyNames unevaluatedProperties unevaluatedItems": schema,
    "not if then else additionalItems": schema,
    "allOf anyOf oneOf prefixItems": lambda rng, depth: [schema(rng, depth) for _ in range(rng.randint(1, 3))],
    "$ref $ref $ref $dynamicRef $id $anchor": lambda rng, _: rng.choice(_REFERENCES),
    "$schema discriminator": lambda rng, _: rng.choice([*_DRAFTS, {"propertyName": "a"}]),
}
