"""What the compiler chooses to write, what it refuses, and how it stays within bounds."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from grammars.errors import GrammarError
from grammars.grammar import Residual
from grammars.schema import compile_schema
from tests.vocabularies import admits, matcher

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def an_object(properties, **keywords):
    return {"type": "object", "properties": properties, **keywords}


def takes(schema, text, **options):
    return admits(compile_schema(schema, **options).gbnf, text)


def test_a_plain_record_is_one_readable_line():
    gbnf = compile_schema(an_object({"name": STRING, "age": INTEGER}, required=["name", "age"])).gbnf
    assert gbnf.splitlines()[0] == r'root ::= "{\"name\": " string ", \"age\": " integer "}"'


def test_every_line_is_one_rule_with_a_plain_name():
    gbnf = compile_schema(an_object({"root": {"enum": ["a\nb"]}, "é_1 -2": {"format": "ipv4"}, "": True}), True).gbnf
    names = [re.match(r"([a-zA-Z0-9-]+) ::= ", line)[1] for line in gbnf.splitlines()]
    assert len(names) == len(set(names))


def test_keys_keep_their_declared_order_even_where_a_branch_refines_some_first():
    schema = {"anyOf": [{"properties": {"b": {"const": 1}}}], **an_object({"a": INTEGER, "b": INTEGER})}
    assert takes(schema, '{"a": 0, "b": 1}')
    assert not takes(schema, '{"b": 1, "a": 0}', extra_keys=True)


@pytest.mark.parametrize(
    ("keywords", "written"),
    [
        ({"properties": {}}, False),
        ({}, True),
        ({"properties": {}, "additionalProperties": True}, True),
        ({"properties": {}, "patternProperties": {"^x": INTEGER}}, True),
        ({"properties": {}, "patternProperties": {"^y": INTEGER}}, False),
        ({"properties": {}, "required": ["x"]}, True),
        ({"properties": {}, "minProperties": 1}, True),
    ],
)
def test_an_undeclared_key_is_written_only_where_the_schema_asks_for_it(keywords, written):
    assert takes({"type": "object", **keywords}, '{"x": 1}') == written
    assert takes({"type": "object", **keywords}, '{"x": 1}', extra_keys=True)


def test_a_one_of_needs_no_stray_key_to_set_its_branches_apart():
    schema = {"oneOf": [an_object({key: INTEGER}, required=[key]) for key in "ab"]}
    assert takes(schema, '{"a": 1}')
    assert not takes(schema, '{"a": 1, "b": "stray"}')


@pytest.mark.parametrize("key", ["é", "\\u00e9", "a", "\\u0061", "\\/", "\\u000a"])
def test_an_extra_key_cannot_respell_a_declared_one(key):
    schema = an_object(dict.fromkeys(["é", "a", "/", "\n"], INTEGER))
    assert not takes(schema, f'{{"{key}": "text"}}', extra_keys=True)


@pytest.mark.parametrize(
    ("tags", "keywords"),
    [
        ([{"const": "a"}, {"const": "b"}], {}),
        ([{"enum": ["a", "c"]}, {"const": "b"}], {"discriminator": {"propertyName": "k"}}),
    ],
)
def test_a_unions_tag_is_always_written(tags, keywords):
    schema = {"anyOf": [an_object({"k": tag, "v": INTEGER}) for tag in tags], **keywords}
    assert takes(schema, '{"k": "a", "v": 1}')
    assert not takes(schema, '{"v": 1}')
    assert takes(schema, '{"v": 1}', extra_keys=True)


def test_flexible_whitespace_is_bounded_and_stays_inside_the_value():
    schema = an_object({"a": {"type": "array", "maxItems": 3}})
    value = {"a": [1, {"b": []}]}
    for text in (json.dumps(value, indent=4), json.dumps(value, separators=(",", ":")), '{ "a" : [ ] }'):
        assert takes(schema, text, whitespace="flexible")
        assert not takes(schema, text)
    assert not any(takes(schema, text, whitespace="flexible") for text in (" {}", "{} ", "{" + " " * 65 + "}"))


def test_free_text_takes_every_escape_but_a_lone_surrogate():
    assert takes({"maxLength": 4}, r'"\/\u0041\u00E9\ud83c\udf3f"')
    assert not any(takes(STRING, text) for text in (r'"\ud83c"', r'"\x41"', '"\t"'))


def test_a_lone_surrogate_in_a_schema_is_written_as_an_escape():
    assert takes(an_object({"\ud800": {"const": "\udfff"}}), r'{"\ud800": "\udfff"}', extra_keys=True)


@pytest.mark.parametrize("text", ["1" * 21, "0." + "1" * 21, "1e100"])
def test_digits_cannot_run_away(text):
    assert not takes({"type": "number"}, text)


def test_an_exclusive_bound_holds_for_a_reader_of_doubles():
    assert takes({"exclusiveMaximum": 1}, "0.9999999999999999")
    assert not takes({"exclusiveMaximum": 1}, "0.99999999999999999")


def test_a_thousand_optional_properties_load_and_match():
    schema = an_object({f"key{number}": INTEGER for number in range(1000)})
    assert takes(schema, '{"key0": 0, "key17": 1, "key511": 2, "key999": 3}', extra_keys=True)
    assert not takes(schema, '{"key511": 2, "key17": 1}', extra_keys=True)


def test_branches_with_a_common_start_are_read_once_however_deep_they_nest():
    branches = [an_object({"left": {"$ref": "#"}, "op": {"const": op}}, required=["left", "op"]) for op in "+-"]
    text = '{"left": ' * 60 + "1" + ', "op": "-"}' * 60  # 2**60 parses, were they not shared
    assert takes({"anyOf": [*branches, INTEGER]}, text)


def test_a_part_that_nothing_satisfies_is_never_begun():
    endless = an_object({"next": {"$ref": "#/properties/loop"}}, required=["next"])
    position = matcher(compile_schema(an_object({"loop": endless, "ok": INTEGER})).gbnf)
    position.feed(b'{"')
    assert position.next_bytes() == b"o"


@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"items": STRING, "uniqueItems": True}, "uniqueItems"),
        ({"multipleOf": 0.123456789}, "multipleOf"),
        ({"pattern": "a.{40}$"}, "pattern"),
        ({"format": "regex"}, "format"),
        ({"format": "uri", "maxLength": 2083}, "maxLength"),
        ({"minProperties": 2}, "minProperties"),
        ({"contains": INTEGER, "maxItems": 100_000}, "contains"),
        ({"oneOf": [an_object({f"a{n}": INTEGER, f"b{n}": STRING}) for n in range(12)]}, "oneOf"),
        ({"allOf": [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(12)]}, "anyOf"),
        ({"anyOf": [{"properties": {"a": INTEGER}}, True], "unevaluatedProperties": False}, "unevaluatedProperties"),
    ],
)
def test_what_the_grammar_cannot_say_is_listed_with_its_pointer(schema, keyword):
    grammar = compile_schema(an_object({"a/b": schema}), extra_keys=True)
    matcher(grammar.gbnf)
    assert {(each.pointer.split("/allOf")[0], each.keyword) for each in grammar.residual} == {
        ("#/properties/a~1b", keyword)
    }


def test_a_residual_behind_a_reference_points_at_its_definition():
    schema = {"items": {"$ref": "#/$defs/tags"}, "$defs": {"tags": {"uniqueItems": True}}}
    assert compile_schema(schema).residual == (Residual("#/$defs/tags", "uniqueItems"),)


def test_what_is_not_enforced_gets_a_note():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "items": [{"format": "colour"}, {"$ref": "#", "maxItems": 1}],
    }
    assert compile_schema(schema).notes == (
        "#/items/0: the format 'colour' is unknown, so it is not enforced",
        "#/items/1: this draft ignores maxItems beside $ref",
    )


def test_a_misspelled_keyword_gets_a_note():
    notes = compile_schema({"max_length": 3, "x-label": "a"}).notes
    assert notes == ("#: max_length is not a keyword, so it is not enforced; write maxLength",)


def nested(depth):
    return INTEGER if not depth else {"items": nested(depth - 1)}


@pytest.mark.parametrize(
    ("schema", "pointer", "cause"),
    [
        (
            an_object({"id": {"pattern": r"(a)\1"}}),
            "#/properties/id/pattern",
            r"a back-reference (\1) can't be generated",
        ),
        ({"patternProperties": {"[a": True}}, "#/patternProperties/[a", "never closed"),
        ({"$ref": "https://example.com/a.json"}, "#/$ref", "never fetched"),
        ({"items": {"$ref": "#/$defs/gone"}}, "#/items/$ref", "nothing is at #/$defs/gone"),
        ({"anyOf": [{"$ref": "#"}, INTEGER]}, "#", "refers to itself"),
        ({"type": "str"}, "#/type", "must be one of"),
        (an_object({"a": {"required": True}}), "#/properties/a/required", "a list of property names"),
        (an_object({"a": "string"}), "#/properties/a", "not a schema"),
        ({"minLength": -1}, "#/minLength", "a whole number"),
        ({"maximum": float("inf")}, "#/maximum", "a finite number"),
        ({"multipleOf": 0}, "#/multipleOf", "above 0"),
        ({"enum": {1}}, "#", "not JSON"),
        ([], "#", "not a schema"),
        (False, "#", "no value satisfies it"),
        (
            an_object({"n": {**INTEGER, "minimum": 2, "maximum": 1}}, required=["n"]),
            "#/properties/n",
            "no value satisfies it",
        ),
        ({**STRING, "pattern": "^(aa)+$", "minLength": 3, "maxLength": 3}, "#", "no value satisfies it"),
        (an_object({"next": {"$ref": "#"}}, required=["next"]), "#", "no value satisfies it"),
        (nested(600), "#", "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_gives_the_place_and_the_cause(schema, pointer, cause):
    with pytest.raises(GrammarError, match=re.escape(cause)) as refusal:
        compile_schema(schema)
    assert refusal.value.pointer == pointer
    assert str(refusal.value).startswith(f"schema {pointer}: ")


def test_a_large_tagged_union_needs_no_residual():
    grammar = compile_schema({"oneOf": [an_object({"k": {"const": n}}, required=["k"]) for n in range(500)]})
    assert grammar.residual == ()
    assert admits(grammar.gbnf, '{"k": 499}')


def test_costly_values_leave_enough_work_for_the_keys_beside_them():
    costly = {f"n{step}": {"multipleOf": step} for step in (1201, 1213, 1217, 1223)}
    schema = an_object(costly | {"inner": an_object({"x1": STRING}, patternProperties={"^x": STRING})})
    assert takes(schema, '{"inner": {"x1": "", "x2": ""}}')


def test_a_grammar_is_cached_by_its_schema_with_the_order_of_its_keys():
    first, second = (an_object(dict.fromkeys(keys, INTEGER)) for keys in ("ab", "ba"))
    assert compile_schema(first) is compile_schema(dict(first))
    assert compile_schema(first).gbnf != compile_schema(second).gbnf


def test_threads_compile_the_same_grammars():
    schemas = [an_object({"a": {"pattern": f"^x{n % 3}+(?!y)", "maxLength": 9}}, title=str(n)) for n in range(24)]
    with ThreadPoolExecutor(4) as pool:
        texts = [grammar.gbnf for grammar in pool.map(compile_schema, schemas)]
    assert texts == texts[:3] * 8
