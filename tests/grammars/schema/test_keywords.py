"""What each keyword admits, by llama.cpp's matcher and with no residual."""

import json

import pytest

from grammars.schema import compile_schema, find_value_fault
from tests.vocabularies import admits

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))

CASES = {
    "draft 4 exclusive flags": ({"minimum": 1, "exclusiveMinimum": True, "maximum": 3}, [1.5, 3], [1, 3.01]),
    "small and large floats": ({"type": "number", "minimum": 0}, [1e-07, 2.5e20, 0], [-1e-07]),
    "cents": ({"type": "number", "multipleOf": 0.01}, [19.99, 3, -0.07], [0.001, 19.995]),
    "multiples of several": (
        {"allOf": [{"multipleOf": 4}, {"multipleOf": 6}], "not": {"multipleOf": 5}},
        [12],
        [8, 60],
    ),
    "a number that is no integer": ({"type": "number", "not": INTEGER}, [1.5], [1, 2.0]),
    "a long bound": ({"type": "integer", "minimum": 10**30}, [10**30, 10**31], [10**30 - 1]),
    "length in characters": ({"minLength": 2, "maxLength": 2}, ["🌿é", '\n"', "\0\x1f"], ["🌿", "abc"]),
    "a very long string": ({"maxLength": 5000}, ["x" * 5000], ["x" * 5001]),
    "pattern with length": ({"pattern": "^[a-z]+(-[a-z]+)*$", "maxLength": 5}, ["ab-cd"], ["ab-cde", "ab-"]),
    "pattern with escaped characters": ({"pattern": r'^["\\\t]\s$'}, ['"\n', "\\\v"], ["a\n"]),
    "pattern, format and enum": (
        {"format": "date", "pattern": "^2", "enum": ["2024-02-29", "2023-02-29", "1999-01-01"]},
        ["2024-02-29"],
        ["2023-02-29", "1999-01-01"],
    ),
    "not an enum": ({"type": "string", "not": {"enum": ["a", "ab"]}}, ["", "abc"], ["a", "ab"]),
    "enum of every type": (
        {"enum": [None, 1.0, "é", [1, {}], {"a": False}]},
        [None, 1, 1.0, "é", [1, {}], {"a": False}],
        [True, [1], {"a": 0}],
    ),
    "nullable": ({"type": "string", "enum": ["a"], "nullable": True}, ["a", None], ["b"]),
    "draft 7 tuple": (
        {"items": [INTEGER, STRING], "additionalItems": False},
        [[], [1], [1, "a"]],
        [["a"], [1, "a", 2]],
    ),
    "tuple with a rest": (
        {"prefixItems": [STRING], "items": INTEGER, "minItems": 3},
        [["a", 1, 2]],
        [["a", 1], ["a", 1, "b"]],
    ),
    "contains with counts": (
        {"contains": {"const": 1}, "minContains": 2, "maxContains": 3},
        [[1, 0, 1]],
        [[1], [1, 1, 1, 1]],
    ),
    "a set of digits": (
        {"items": {"type": "integer", "minimum": 0, "maximum": 9}, "uniqueItems": True},
        [[7, 0, 9]],
        [[7, 1, 7]],
    ),
    "unevaluated items": ({"allOf": [{"prefixItems": [INTEGER]}], "unevaluatedItems": False}, [[1]], [[1, 2]]),
    "keys in any script": (
        {"properties": {"名前": STRING, 'a"\n': INTEGER}},
        [{"名前": "x", 'a"\n': 1, "名": 1}],
        [{"名前": 1}, {'a"\n': ""}],
    ),
    "extra keys between declared ones": (
        {"properties": {"a": INTEGER, "b": INTEGER}},
        [{"x": "", "a": 1, "ab": "", "b": 2}],
        [{"x": 1, "b": ""}],
    ),
    "required but undeclared": (
        {"properties": {"a": INTEGER}, "required": ["z"]},
        [{"z": 0, "a": 1}, {"a": 1, "z": 0}],
        [{"a": 1}],
    ),
    "overlapping key patterns": (
        {"patternProperties": {"^a": INTEGER, "b$": {"minimum": 5}}, "additionalProperties": False},
        [{"a": 1, "ab": 5, "b": "x"}],
        [{"ab": 1}, {"ab": "x"}, {"c": 1}],
    ),
    "property names": ({"propertyNames": {"pattern": "^[a-z]+$", "maxLength": 2}}, [{"ab": 1}], [{"abc": 1}, {"A": 1}]),
    "property counts": (
        {
            "properties": dict.fromkeys("abc", True),
            "additionalProperties": False,
            "minProperties": 2,
            "maxProperties": 2,
        },
        [{"a": 1, "c": 1}],
        [{"b": 1}, {"a": 1, "b": 1, "c": 1}],
    ),
    "unevaluated properties": (
        {"allOf": [{"properties": {"a": INTEGER}}], "unevaluatedProperties": False},
        [{"a": 1}],
        [{"b": 1}],
    ),
    "dependencies": (
        {"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}},
        [{"a": 1, "b": 1}, {"c": 1}],
        [{"a": 1}, {"c": 1, "b": 1}],
    ),
    "overlapping oneOf of numbers": ({"oneOf": [INTEGER, {"minimum": 2}]}, [1, 2.5, "a"], [3, 1.5]),
    "overlapping oneOf of keys": (
        {"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        [{"b": 1}],
        [{}, {"a": 1, "b": 1}],
    ),
    "oneOf of closed objects": (
        {"oneOf": [{"properties": dict.fromkeys(keys, True), "additionalProperties": False} for keys in ("ab", "ac")]},
        [{"a": 1, "b": 1}, {"c": 1}],
        [{}, {"a": 1}, {"b": 1, "c": 1}],
    ),
    "if, then and else": (
        {
            "properties": {"k": STRING, "v": True},
            "if": {"properties": {"k": {"const": "n"}}},
            "then": {"properties": {"v": INTEGER}},
            "else": {"properties": {"v": STRING}},
        },
        [{"k": "n", "v": 1}, {"k": "s", "v": ""}, {"v": 1}],
        [{"k": "n", "v": ""}, {"k": "s", "v": 1}],
    ),
    "a reference with siblings": ({"$defs": {"n": INTEGER}, "$ref": "#/$defs/n", "minimum": 2}, [2], [1, "a"]),
    "draft 7 ignores those siblings": (
        {"$schema": DRAFT_7, "definitions": {"n": INTEGER}, "$ref": "#/definitions/n", "minimum": 2},
        [1],
        ["a"],
    ),
    "identifiers and anchors": (
        {
            "$id": "https://example.com/root",
            "prefixItems": [{"$ref": "other#n"}],
            "$defs": {"o": {"$id": "other", "$defs": {"n": {"$anchor": "n", **INTEGER}}}},
        },
        [[1]],
        [["a"]],
    ),
    "draft 4 identifiers": (
        {"$schema": DRAFT_4, "items": {"$ref": "#n"}, "definitions": {"n": {"id": "#n", **INTEGER}}},
        [[1]],
        [["a"]],
    ),
    "an identifier used as a label": (
        {"items": {"id": "row", "items": {"$ref": "#/definitions/n"}}, "definitions": {"n": INTEGER}},
        [[[1]]],
        [[["a"]]],
    ),
    "recursion under oneOf": (
        {"oneOf": [INTEGER, {"type": "array", "items": {"$ref": "#"}}]},
        [[1, [[2], []]]],
        [[1, [["a"]]]],
    ),
}


@pytest.mark.parametrize(("schema", "valid", "invalid"), CASES.values(), ids=CASES)
def test_the_grammar_and_the_check_both_take_the_valid_values_only(schema, valid, invalid):
    grammar = compile_schema(schema, extra_keys=True)
    texts = [json.dumps(value, ensure_ascii=False) for value in valid + invalid]
    assert grammar.residual == ()
    assert [text for text in texts if admits(grammar.gbnf, text)] == texts[: len(valid)]
    assert [text for text in texts if not find_value_fault(grammar.checks[0].schema, text)] == texts[: len(valid)]


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("date", ["2024-02-29", "2000-02-29"], ["1900-02-29", "2024-04-31", "0000-01-01"]),
        ("date-time", ["2024-01-01T23:59:59.5+01:00"], ["2024-01-01T24:00:00Z", "2024-01-01T10:00:00"]),
        ("duration", ["P1Y2M3DT4H", "P2W"], ["P", "PT", "P1H"]),
        ("email", ["a.b+c@mail.example.com"], ["a@localhost", "a..b@example.com", "a" * 65 + "@example.com"]),
        ("hostname", ["a-b.example.com", "db"], ["-a.com", "a" * 64]),
        ("ipv4", ["192.0.2.255"], ["192.0.2.256", "01.0.0.0"]),
        ("ipv6", ["::", "2001:db8::1", "::ffff:192.0.2.1"], ["1::2::3", "1:2:3:4:5:6:7"]),
        (
            "uri",
            ["https://u@example.com:8080/a%20b?c=d#e", "urn:isbn:1", "file:///etc"],
            ["/a", "http://", "http://a b"],
        ),
        ("uri-reference", ["../a?b", "#c", ""], ["\\a"]),
        ("uuid", ["123e4567-e89b-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    ],
)
def test_a_format_is_in_the_grammar(name, valid, invalid):
    grammar = compile_schema({"type": "string", "format": name})
    assert grammar.residual == ()
    assert [text for text in valid + invalid if admits(grammar.gbnf, json.dumps(text))] == valid
