"""Merges the answers to a document's parts into one that is valid for the schema."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from grammars import Fault
from grammars.cursor import below
from thinkstrict.extraction.exact import dumps
from thinkstrict.extraction.mentions import folded, mentions
from thinkstrict.extraction.nodes import Judged, Node
from thinkstrict.extraction.pointers import name_at
from thinkstrict.extraction.seams import repeats
from thinkstrict.replies import DOUBTFUL

_MOST_TRIES = 50
_MOST_NAMED = 5  # values in one flag

#: Gives the answer to the text that two parts share, by their indexes, or None if the model gives none.
Seam = Callable[[int, int], Judged | None]


class Merged(NamedTuple):
    answer: Judged
    flags: dict[str, str]  # by pointer, why a person should check it


def merge(answers: list[Judged], find_fault: Callable[[str], Fault | None], seam: Seam) -> Merged:
    """Where a merged value would break the schema, it is taken from one part alone."""
    roots = [Node.of(each, index) for index, each in enumerate(answers)]
    merger = _Merger(answers, functools.cache(seam))
    for _ in range(_MOST_TRIES):
        root = merger.merged(roots, "")
        if (fault := find_fault(dumps(root.plain()))) is None:
            break
        merger.avoid(fault)
    else:
        merger.alone = {"": "the schema"}
        root = merger.merged(roots, "")
    nodes = dict(root.walk())
    doubts = {pointer: each.doubt for pointer, each in nodes.items() if each.doubt}
    for pointer, cause in merger.alone.items():
        doubts[pointer] = f"is from one part of the document alone, as all parts together would break {cause}"
    fields = {pointer: each.field for pointer, each in nodes.items() if each.field}
    answer = Judged(root.plain(), fields, [pointer for pointer, each in nodes.items() if each.is_overruled])
    return Merged(answer, {pointer: f"{name_at(pointer)} {doubt}" for pointer, doubt in doubts.items()})


class _Merger:
    def __init__(self, answers: list[Judged], seam: Seam) -> None:
        self._answers, self._seam = answers, seam
        self._folded = functools.cache(lambda part: folded(answers[part].text))
        self.alone: dict[str, str] = {}  # the pointers that are not merged, each with the keyword that forbids it
        self._unique: set[str] = set()

    def avoid(self, fault: Fault) -> None:
        pointer, holder = fault.pointer, fault.pointer.rpartition("/")[0]
        if fault.keyword == "uniqueItems" and holder not in self._unique:
            self._unique.add(holder)
            return
        while pointer and pointer in self.alone:
            del self.alone[pointer]
            pointer = pointer.rpartition("/")[0]
        self.alone[pointer] = f"`{fault.keyword}`"

    def merged(self, nodes: list[Node], pointer: str) -> Node:
        if not (given := [each for each in nodes if not each.is_absent]):
            return min(nodes, key=lambda each: each.confidence)
        if len(given) > 1 and pointer not in self.alone:
            is_overruled = any(each.is_overruled for each in given)
            if all(isinstance(each.value, list) for each in given):
                return replace(self._joined(given, pointer), is_overruled=is_overruled)
            if all(isinstance(each.value, dict) for each in given):
                keys = dict.fromkeys(key for each in given for key in each.value)
                members = {key: [each.value[key] for each in given if key in each.value] for key in keys}
                value = {key: self.merged(each, below(pointer, key)) for key, each in members.items()}
                return Node(value, given[0].part, is_overruled=is_overruled)
        return self._best(given, pointer)

    def _joined(self, lists: list[Node], pointer: str) -> Node:
        items: list[Node] = [item for each in lists for item in each.value]
        if pointer in self._unique or self._is_a_set(lists):
            equal: dict[object, list[Node]] = {}
            for item in items:
                equal.setdefault(item.key, []).append(item)
            copies, doubt = list(equal.values()), ""
            if len(copies) < len(items) and pointer not in self._unique:
                doubt = "has each value once, though several parts gave the same"
        else:
            copies, doubt = self._copies(lists, pointer)
        value = [self.merged(each, below(pointer, index)) for index, each in enumerate(copies)]
        return Node(value, lists[0].part, doubt=doubt)

    def _is_a_set(self, lists: list[Node]) -> bool:
        """As of a document's topics: no item stands in a place of the text, and no part gives one twice."""
        return all(
            self._answers[each.part].text
            and len({item.key for item in each.value}) == len(each.value)
            and all(item.is_scalar and (item.is_option or not item.has_evidence) for item in each.value)
            for each in lists
        )

    def _copies(self, lists: list[Node], pointer: str) -> tuple[list[list[Node]], str]:
        """Each item as every part gave it, and any doubt about them."""
        copies: list[list[Node]] = []
        homes: dict[Node, list[Node]] = {}
        doubt = ""
        for before, after in zip([None, *lists], lists, strict=False):
            twins: dict[Node, Node] = {}
            if before:
                seam = functools.partial(self._items_of_seam, before.part, after.part, pointer)
                twins, is_sure = repeats(before.value, after.value, seam)
                if not is_sure:
                    one, other = (self._answers[each.part].source for each in (before, after))
                    doubt = doubt or f"may have an item twice, where {one} and {other} meet"
            for item in after.value:
                if item not in twins:
                    copies.append([])
                homes[item] = homes[twins[item]] if item in twins else copies[-1]
                homes[item].append(item)
        return copies, doubt

    def _items_of_seam(self, one: int, other: int, pointer: str) -> list[Node] | None:
        if (answer := self._seam(one, other)) is None:
            return None
        lists = (each for at, each in Node.of(answer, one).walk() if _without_indexes(at) == _without_indexes(pointer))
        return [item for each in lists if isinstance(each.value, list) for item in each.value]

    def _best(self, nodes: list[Node], pointer: str) -> Node:
        """Of two values that conflict, at most one is right. So the rival's confidence counts against the winner's."""
        if all(each.key == nodes[0].key for each in nodes) or pointer in self.alone:
            return max(nodes, key=lambda each: (each.has_evidence, each.support))
        name = name_at(pointer) if pointer else ""
        named = {each: mentions(name, self._folded(each.part)) for each in nodes}
        if all(each.is_option for each in nodes):  # a part that lacks the clause says no, and is sure of it
            best = max(nodes, key=lambda each: (each.value is True, named[each], each.has_evidence, each.support))
        else:
            best = max(nodes, key=lambda each: (each.has_evidence, each.support))

        def is_a_guess(node: Node) -> bool:
            """The schema made its part give a value, which that part does not have."""
            if node.has_evidence:
                return False
            if node.is_option:
                return named[node] < named[best]
            return best.has_evidence and (node.confidence < DOUBTFUL or named[node] < named[best])

        rivals = [each for each in nodes if each.key != best.key and not is_a_guess(each)]
        if not rivals:
            return best
        rivals.sort(key=lambda each: -each.support)
        rival = rivals[0].confidence
        chance = best.confidence * (1 - rival) / (1 - best.confidence * rival) if rival < 1 else 0.5
        field = best.field and replace(best.field, confidence=round(chance, 3))
        return replace(best, field=field, doubt=f"differs: {self._told([best, *rivals])}")

    def _told(self, nodes: list[Node]) -> str:
        values: dict[object, str] = {}
        for each in nodes:
            values.setdefault(each.key, f"{dumps(each.plain()):.100} in {self._answers[each.part].source}")
        more = f", and {len(values) - _MOST_NAMED} more" if len(values) > _MOST_NAMED else ""
        return ", ".join(list(values.values())[:_MOST_NAMED]) + more


def _without_indexes(pointer: str) -> list[str]:
    return ["" if step.isdigit() else step for step in pointer.split("/")]
