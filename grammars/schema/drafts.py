"""Rewrites a schema of any draft as draft 2020-12, with its references resolved and its keywords' values checked.

The compiler and the validator both start from this, so they can't disagree on what a draft's keyword means.
"""

import graphlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from grammars.automata.pattern import pattern_of
from grammars.automata.syntax import PatternError
from grammars.cursor import below
from grammars.schema.examples import example_note, refuse_example
from grammars.schema.formats import FORMAT_HINTS
from grammars.schema.forms import FORMS, ONE_SCHEMA, REFERENCES, SCHEMA_LISTS, SCHEMA_MAPS, is_names, meant_keyword
from grammars.schema.places import refusal
from grammars.schema.references import References

if TYPE_CHECKING:
    from referencing._core import Resolver

GROUNDED = "x-grounded"
_MAX_PATTERN_NODES = 200_000


class Node(dict[str, Any]):
    """A schema's validation keywords, in the order written, and its JSON pointer."""

    def __init__(self, pointer: str, keywords: dict[str, Any] | None = None) -> None:
        super().__init__(keywords or {})
        self.pointer = pointer
        self.grounded: bool | None = None  # the annotation `x-grounded`


Schema = Node | bool


@dataclass(eq=False)
class Link:
    """The value of `$ref`."""

    pointer: str
    schema: Schema = field(default=True, repr=False)


class Document:
    """`root` is the rewritten schema. Only what the root refers to is read."""

    def __init__(self, text: str) -> None:
        source = json.loads(text, parse_float=Decimal, parse_constant=Decimal)
        refuse_example(source)
        self.notes: dict[str, None] = {}
        self._references = References(source, text)
        self._pattern_sizes: dict[str, int] = {}
        self._links: dict[tuple[Any, ...], Link] = {}
        self._unread: list[tuple[Link, Any, Resolver[Any]]] = []
        self.root = self._link(source, self._references.resolver, lambda: "#")
        for link, target, resolver in self._unread:
            link.schema = self._rewritten(target, resolver, link.pointer)
        try:
            graph = {link: list(_links_in_place(link.schema)) for link in self._links.values()}
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            advice = "move the reference under `properties` or `items`"
            raise refusal(error.args[1][0].pointer, f"it refers to itself for the same value; {advice}") from None

    def _link(self, target: Any, resolver: "Resolver[Any]", pointer: Callable[[], str]) -> Link:
        key = (id(target), *self._references.dynamic_scope(resolver))
        if key not in self._links:
            self._links[key] = Link(pointer())
            self._unread.append((self._links[key], target, resolver))
        return self._links[key]

    def _subschema(self, source: Any, resolver: "Resolver[Any]", pointer: str) -> Schema:
        inner = self._references.inside(source, resolver) if isinstance(source, dict) else resolver
        return self._rewritten(source, inner, pointer)

    def _rewritten(self, source: Any, resolver: "Resolver[Any]", pointer: str) -> Schema:
        if isinstance(source, bool):
            return source
        if not isinstance(source, dict):
            raise refusal(pointer, 'this is not a schema; write an object such as {"type": "string"}, or true')
        keywords = [keyword for keyword in source if keyword in FORMS]
        if len(keywords) < len(source) and (note := example_note(source, pointer)):
            self.notes[note] = None
        for word in source if len(keywords) < len(source) else ():
            if word not in FORMS and (meant := meant_keyword(word)):
                self.notes[f"{pointer}: {word} is not a keyword, so it is not enforced; write {meant}"] = None
        if "$ref" in source and self._references.ref_hides_siblings:
            if hidden := [keyword for keyword in keywords if keyword not in ("$ref", "nullable")]:
                self.notes[f"{pointer}: this draft ignores {', '.join(hidden)} beside $ref"] = None
            keywords = [keyword for keyword in keywords if keyword not in hidden]
        node = Node(pointer)
        for keyword in keywords:
            fits, form = FORMS[keyword]
            if not fits(source[keyword]):
                raise refusal(f"{pointer}/{keyword}", f"{keyword} must be {form}")
            node[keyword] = self._value(keyword, source[keyword], resolver, f"{pointer}/{keyword}")
        if "format" in node and node["format"] not in FORMAT_HINTS:
            self.notes[f"{pointer}: the format {node.pop('format')!r} is unknown, so it is not enforced"] = None
        if not isinstance(source.get(GROUNDED, True), bool):
            raise refusal(f"{pointer}/{GROUNDED}", f"{GROUNDED} must be true or false")
        node = _modernised(node)
        node.grounded = source.get(GROUNDED)
        return node

    def _value(self, keyword: str, value: Any, resolver: "Resolver[Any]", pointer: str) -> Any:
        if keyword in REFERENCES:
            target, inner = self._references.follow(keyword, value, resolver, pointer)
            return self._link(target, inner, lambda: self._references.pointer_to(target, value))
        if keyword in SCHEMA_LISTS or (keyword == "items" and isinstance(value, list)):
            return [self._subschema(each, resolver, f"{pointer}/{index}") for index, each in enumerate(value)]
        if keyword in ONE_SCHEMA:
            return self._subschema(value, resolver, pointer)
        if keyword == "pattern":
            self._check_pattern(value, pointer)
        if keyword not in SCHEMA_MAPS:
            return value
        schemas = {}
        for name, each in value.items():
            if keyword == "patternProperties":
                self._check_pattern(name, below(pointer, name))
            listed = keyword.startswith("depend") and is_names(each)
            schemas[name] = self._subschema({"required": each} if listed else each, resolver, below(pointer, name))
        return schemas

    def _check_pattern(self, source: str, pointer: str) -> None:
        try:
            self._pattern_sizes[source] = pattern_of(source).size
        except PatternError as error:
            raise refusal(pointer, str(error)) from None
        if sum(self._pattern_sizes.values()) > _MAX_PATTERN_NODES:
            raise refusal(pointer, "the schema's patterns are too large together; use maxLength for long counts")


def _modernised(node: Node) -> Node:
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and inclusive in node:
            node[exclusive] = node.pop(inclusive)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", True)
        if "additionalItems" not in node:
            del node["items"]
    node.pop("additionalItems", None)
    for keyword in REFERENCES[1:]:
        if keyword in node:
            node["allOf"] = [*node.get("allOf", ()), Node(node.pointer, {"$ref": node.pop(keyword)})]
    if node.pop("nullable", False) is True:
        return Node(node.pointer, {"anyOf": [node, Node(node.pointer, {"type": "null"})]})
    return node


DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")


def in_place(node: Node) -> Iterator[tuple[str, Schema]]:
    """The subschemas that apply to the same value as `node`, each with its keyword. `$ref` is not followed."""
    for keyword, value in node.items():
        if keyword in ("allOf", "anyOf", "oneOf"):
            yield from ((keyword, each) for each in value)
        elif keyword in DEPENDENCIES:
            yield from ((keyword, each) for each in value.values())
        elif keyword in ("not", "if") or (keyword in ("then", "else") and "if" in node):
            yield keyword, value


def _links_in_place(schema: Schema) -> Iterator[Link]:
    if isinstance(schema, Node):
        if "$ref" in schema:
            yield schema["$ref"]
        for _, each in in_place(schema):
            yield from _links_in_place(each)
