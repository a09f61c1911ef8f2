"""A quick check that a `oneOf`'s branches can't overlap, which saves comparing every pair of them."""

from collections.abc import Hashable, Iterable

from grammars.schema.drafts import Node, Schema


def plainly_disjoint(branches: list[Schema]) -> bool:
    """True for enums or consts with no scalar in common, and for objects with a required key that is such a tag."""
    nodes = [_target(branch) for branch in branches]
    if _all_differ(map(_listed, nodes)):
        return True
    if not all(node.get("type") == "object" for node in nodes):
        return False
    return any(_all_differ(_tag(node, name) for node in nodes) for name in nodes[0].get("required", ()))


def _target(schema: Schema) -> Node:
    """Follows `$ref`s. The result admits every value that `schema` does, and perhaps more."""
    while isinstance(schema, Node) and "$ref" in schema:
        schema = schema["$ref"].schema
    return schema if isinstance(schema, Node) else Node("")


def _listed(node: Node) -> set[Hashable] | None:
    values = [node["const"]] if "const" in node else node.get("enum")
    return None if values is None or any(isinstance(value, dict | list) for value in values) else set(values)


def _tag(node: Node, name: str) -> set[Hashable] | None:
    return _listed(_target(node.get("properties", {}).get(name, True))) if name in node.get("required", ()) else None


def _all_differ(lists: Iterable[set[Hashable] | None]) -> bool:
    seen: set[Hashable] = set()
    for values in lists:
        if values is None or not seen.isdisjoint(values):
            return False
        seen |= values
    return True
