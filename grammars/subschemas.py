"""What a decoder needs to know of a compiled schema at each place in the answer: above all, the order of keys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

UNKNOWN = -1  # in place of a node's index: any value


@dataclass(frozen=True)
class ObjectNode:
    keys: Mapping[str, int] = field(default_factory=dict)  # in the declared order, each with its value's node
    required: frozenset[str] = frozenset()
    others: tuple[int, ...] = (UNKNOWN,)  # the nodes for the values of undeclared keys, if those are allowed
    floating: bool = False  # the grammar takes the optional keys in any order, and more than once
    omits_null: frozenset[str] = frozenset()  # optional keys for which the grammar takes null, to mean no such key


@dataclass(frozen=True)
class Node:
    """The alternatives for one value. Nodes refer to each other by index, since a schema may be recursive."""

    objects: tuple[ObjectNode, ...] = ()
    prefix_items: tuple[tuple[int, ...], ...] = ()
    items: tuple[int, ...] = ()
    nullable: bool = False
    options: tuple[str, ...] = ()  # its values as JSON, if it is an enum or a boolean


Nodes = tuple[Node, ...]  # the first is the whole value's

_ANY = Node((ObjectNode(),), items=(UNKNOWN,), nullable=True)


class Subschema(NamedTuple):
    """All the alternatives for the value at one place."""

    nodes: Nodes = ()
    indices: frozenset[int] = frozenset([UNKNOWN])

    @classmethod
    def root(cls, nodes: Nodes) -> "Subschema":
        return cls(nodes, frozenset([0 if nodes else UNKNOWN]))

    @property
    def alternatives(self) -> list[Node]:
        return [_ANY if index == UNKNOWN else self.nodes[index] for index in sorted(self.indices)]

    @property
    def options(self) -> tuple[str, ...]:
        """The values as JSON, if every alternative lists its own."""
        first, *others = lists = [node.options for node in self.alternatives]
        if not all(lists):
            return ()
        return tuple(sorted(set(first).union(*others))) if others else first

    def objects(self, keys: Collection[str] = ()) -> list[ObjectNode]:
        """The object alternatives that allow all of these keys."""
        found = [each for node in self.alternatives for each in node.objects]
        if len(found) > 1:
            found = [each for each in found if each.others or all(key in each.keys for key in keys)]
        return found or [ObjectNode()]

    def member(self, keys: Collection[str], key: str) -> "Subschema":
        """The subschema of the value of `key`, in an object that has `keys`."""
        found = ([each.keys[key]] if key in each.keys else each.others for each in self.objects(keys))
        return Subschema(self.nodes, frozenset(index for each in found for index in each) or frozenset([UNKNOWN]))

    def item(self, index: int) -> "Subschema":
        found = (
            node.prefix_items[index] if index < len(node.prefix_items) else node.items for node in self.alternatives
        )
        return Subschema(self.nodes, frozenset(index for each in found for index in each) or frozenset([UNKNOWN]))
