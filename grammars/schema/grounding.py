"""What a schema says about grounding the value at one place: its `x-grounded`, and what limits the value."""

import functools
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from grammars.automata.pattern import pattern_of
from grammars.grammar import Grammar
from grammars.schema.drafts import GROUNDED, Document, Node, Schema, in_place

Path = tuple[str | int, ...]
#: free: nothing limits a string here. code: a `pattern` or a `format` does. listed: an `enum` or a `const` does.
#: other: it is a date, a time or a duration, or has no schema.
Kind = Literal["free", "code", "listed", "other"]
_OF_TIME = ("date", "time", "date-time", "duration")


class Hold(NamedTuple):
    grounded: bool | None  # the `x-grounded` of the value, or else of the nearest container that has one
    kind: Kind


def asks_for_grounding(grammar: Grammar) -> bool:
    return any(f'"{GROUNDED}": true' in check.schema for check in grammar.checks)


@functools.lru_cache(maxsize=4096)
def hold_at(schemas: tuple[str, ...], path: Path) -> Hold:
    """`schemas` are JSON texts, any of which the whole value may have. In a union, every branch has its say."""
    nodes = _applying(_root(each) for each in schemas)
    grounded = _marked(nodes, None)
    for step in path:
        nodes = _applying(below for node in nodes for below in _below(node, step))
        grounded = _marked(nodes, grounded)
    return Hold(grounded, _kind(nodes))


@functools.lru_cache(maxsize=96)
def _root(schema: str) -> Schema:
    return Document(schema).root.schema


def _applying(schemas: Iterable[Schema]) -> list[Node]:
    found: dict[int, Node] = {}
    queue = list(schemas)
    for node in queue:
        if isinstance(node, Node) and id(node) not in found:
            found[id(node)] = node
            queue += [each for keyword, each in in_place(node) if keyword not in ("not", "if")]
            queue += [node["$ref"].schema] if "$ref" in node else []
    return list(found.values())


def _below(node: Node, step: str | int) -> Iterator[Schema]:
    if isinstance(step, int):
        prefix = node.get("prefixItems", ())
        yield prefix[step] if step < len(prefix) else node.get("items", True)
    elif isinstance(step, str):
        named = [node["properties"][step]] if step in node.get("properties", ()) else []
        named += [each for keys, each in node.get("patternProperties", {}).items() if pattern_of(keys).matches(step)]
        yield from named or [node.get("additionalProperties", True)]
    if "const" in node or "enum" in node:  # it fixes the whole container
        yield Node(node.pointer, {"const": ""})


def _marked(nodes: list[Node], inherited: bool | None) -> bool | None:
    return next((node.grounded for node in nodes if node.grounded is not None), inherited)


def _kind(nodes: list[Node]) -> Kind:
    if any(each is not None for node in nodes for each in (*node.get("enum", ()), node.get("const"))):
        return "listed"
    if any(node.get("format") in _OF_TIME for node in nodes):
        return "other"
    return "code" if any("format" in node or "pattern" in node for node in nodes) else "free"
