import json

import pytest

from grammars.schema import find_value_fault

SET = {"type": "array", "uniqueItems": True}


def fault_in(schema, text):
    fault = find_value_fault(json.dumps(schema), text)
    return fault and (text[fault.start : fault.end], fault.pointer, fault.keyword)


def test_a_repeated_item_is_the_fault_and_the_earlier_items_are_barred():
    text = ' {"é": [ "a", 1,\n "\\u0061", 1 ]} '
    fault = find_value_fault(json.dumps({"properties": {"é": SET}}), text)
    assert (text[fault.start : fault.end], fault.pointer, fault.barred) == ('"\\u0061"', "/é/2", ('"a"', "1"))


def test_items_are_compared_as_json_compares_them():
    assert fault_in(SET, '[1, true, 0, false, "1", [1], [true]]') is None
    assert fault_in(SET, '[{"a": 1, "b": 2}, {"b": 2.0, "a": 1}]') == ('{"b": 2.0, "a": 1}', "/1", "uniqueItems")


def test_the_earliest_and_smallest_value_is_chosen():
    schema = {"required": ["z"], "properties": {"b": {"maximum": 0}, "a": {"maxItems": 1, "items": {"maximum": 1}}}}
    assert fault_in(schema, '{"a": [1, 2], "b": 3}') == ("2", "/a/1", "maximum")


def test_a_union_is_faulted_inside_the_branch_that_the_answer_followed():
    schema = {
        "anyOf": [{"type": "null"}, {"items": {"type": "string"}}, {"$ref": "#/$defs/set"}],
        "$defs": {"set": SET},
    }
    assert fault_in(schema, "[1, 2, 1]") == ("1", "/2", "uniqueItems")


def test_a_value_that_fits_two_branches_of_a_one_of_is_the_fault():
    assert fault_in({"items": {"oneOf": [{"minimum": 0}, {"maximum": 5}]}}, "[9, 3]") == ("3", "/1", "oneOf")


@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"propertyNames": {"maxLength": 1}}, "propertyNames"),
        ({"patternProperties": {r"^\p{L}$": True}, "additionalProperties": False}, "additionalProperties"),
        ({"anyOf": [{"properties": {"a": True}}], "unevaluatedProperties": False}, "unevaluatedProperties"),
    ],
)
def test_a_bad_key_is_the_fault_rather_than_its_value(schema, keyword):
    assert fault_in(schema, '{"a": 1, "bb": 2}') == ('"bb"', "/bb", keyword)


def test_a_repeated_key_is_a_fault_that_bars_the_keys_so_far():
    fault = find_value_fault("true", '[{"a": 1, "b": 2, "a": 3}]')
    assert (fault.start, fault.end, fault.pointer, fault.barred) == (18, 21, "/0/a", ('"a"', '"b"'))


def test_decimals_are_exact():
    assert fault_in({"multipleOf": 0.01}, "19.99") is None
    assert fault_in({"multipleOf": 0.01}, "19.990000000000000001")
    assert fault_in({"multipleOf": 7}, "1e999999999")


def test_patterns_follow_ecma_262():
    assert fault_in({"pattern": "^a$"}, '"a\\n"')
    assert fault_in({"pattern": r"^\d$"}, '"٣"')


def test_the_extensions_survive_a_reference_to_a_root_that_names_its_draft():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#"}, "multipleOf": 0.01}
    assert fault_in(schema, "[[19.99]]") is None


def test_a_regex_is_checked_though_no_grammar_holds_it():
    assert fault_in({"format": "regex"}, '"(a|b)+"') is None
    assert fault_in({"format": "regex"}, '"(a"') == ('"(a"', "", "format")


@pytest.mark.parametrize("text", ["", "[1,]", '{"a" 1}', "{1: 2}", "NaN", "1 2", '"\t"', "[" * 5000, "9" * 5000])
def test_text_that_is_not_json_is_a_fault_and_no_exception(text):
    assert find_value_fault("true", text).keyword == "type"


def test_a_recursive_union_is_judged_once_for_each_value():
    branches = [{"type": "object", "properties": {"left": {"$ref": "#"}, "op": {"const": op}}} for op in "+-*"]
    assert fault_in({"oneOf": [*branches, {"type": "integer"}]}, '{"left": ' * 40 + "1" + ', "op": "*"}' * 40) is None
