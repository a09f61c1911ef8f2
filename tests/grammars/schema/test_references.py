"""The prompt, the list of tools and the tables follow a reference to where the compiler does."""

import pytest

from grammars import compile_schema
from tests.vocabularies import admits
from thinkstrict.extraction.columns import Layout
from thinkstrict.prompt.ask import Tool
from thinkstrict.prompt.outline import outline
from thinkstrict.prompt.template import Template
from thinkstrict.prompt.tool_list import ToolList, specification

PARTY = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
SELLERS = {
    "anchor": ({"$ref": "#party"}, {"a": PARTY | {"$anchor": "party"}}),
    "dynamic anchor": ({"$dynamicRef": "#party"}, {"a": PARTY | {"$dynamicAnchor": "party"}}),
    "identifier": ({"$ref": "party.json"}, {"a": PARTY | {"$id": "party.json"}}),
    "escapes": ({"$ref": "#/$defs/a~1b%20c"}, {"a/b c": PARTY}),
    "index": ({"$ref": "#/$defs/a/anyOf/0"}, {"a": {"anyOf": [PARTY]}}),
    "inner base": (
        {"$ref": "party.json"},
        {"a": {"$id": "party.json", "$ref": "#/$defs/b", "$defs": {"b": PARTY}}, "b": {"type": "integer"}},
    ),
}


@pytest.fixture(params=SELLERS.values(), ids=SELLERS)
def schema(request):
    seller, definitions = request.param
    schema = {"type": "object", "properties": {"seller": seller}, "required": ["seller"], "$defs": definitions}
    assert admits(compile_schema(schema).gbnf, '{"seller": {"name": "Ann"}}')
    return schema


def test_a_table_has_the_targets_columns(schema):
    assert list(Layout.of(schema).columns) == [("seller", "name")]


def test_the_prompt_has_the_targets_keys(schema):
    assert outline(schema, null_for_absent=False).text.endswith('- "seller" (object)\n  - "name" (string)')


def test_a_tool_has_the_targets_keys(schema):
    template = Template("{{ messages[0].content }}{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}")
    shown = ToolList(template).fitted(specification(Tool("sell", "", schema)))
    assert list(shown["function"]["parameters"]["properties"]["seller"]["properties"]) == ["name"]
