"""Merges the answers to a document's parts into one that is valid for the schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

from grammars import Fault
from grammars.cursor import below
from thinkstrict.extraction.exact import Number, dumps
from thinkstrict.replies import Field

_LEFT_OUT: Any = object()
_MOST_TRIES = 50


class Judged(NamedTuple):
    """An answer, with what is known of its fields."""

    value: Any  # from `exact.loads`
    fields: Mapping[str, Field]  # with offsets into the whole document
    overruled: Sequence[str]


@dataclass
class _Node:
    value: Any  # a dict or a list of nodes, or else a scalar or _LEFT_OUT
    field: Field | None = None
    is_overruled: bool = False

    def leaves(self, pointer: str = "") -> Iterator[tuple[str, "_Node"]]:
        if not isinstance(self.value, dict | list):
            yield pointer, self
            return
        for step, each in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
            yield from each.leaves(below(pointer, step))

    def overruled(self, pointer: str = "") -> Iterator[str]:
        if self.is_overruled:
            yield pointer
        if isinstance(self.value, dict | list):
            for step, each in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from each.overruled(below(pointer, step))

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: each.plain() for key, each in self.value.items() if each.value is not _LEFT_OUT}
        return [each.plain() for each in self.value] if isinstance(self.value, list) else self.value

    @property
    def is_absent(self) -> bool:
        return self.value is _LEFT_OUT or self.value is None or self.value == ""

    @property
    def confidence(self) -> float:
        return self.field.confidence if self.field else 0.0

    @property
    def support(self) -> float:
        return sum(each.confidence for _, each in self.leaves() if not each.is_absent)

    @property
    def key(self) -> object:
        """Equal for two spellings of one value."""
        if isinstance(self.value, Number):
            return Decimal(self.value)
        return " ".join(dumps(self.plain()).casefold().split())

    def evidence(self) -> set[int]:
        """The offsets of the characters that support it."""
        found = (each.field and each.field.evidence for _, each in self.leaves())
        return {at for each in found if each for at in range(each.start, each.end)}


def merge(
    answers: list[Judged], find_fault: Callable[[str], Fault | None], *, overlap: bool = True
) -> tuple[Judged, list[str]]:
    """Also returns notes. Where a merged value would break the schema, it is taken from one part alone."""
    roots = [_tree(each.value, "", each, _left_out(each)) for each in answers]
    merger = _Merger(overlap)
    for _ in range(_MOST_TRIES):
        root = merger.merged(roots, "")
        if (fault := find_fault(dumps(root.plain()))) is None:
            break
        merger.avoid(fault)
    else:
        merger.alone = {"": "the schema"}
        root = merger.merged(roots, "")
    fields = {pointer: each.field for pointer, each in root.leaves() if each.field}
    notes = [
        f"{pointer or 'the answer'} is from one part of the document alone, as all parts together would break {cause}"
        for pointer, cause in merger.alone.items()
    ]
    return Judged(root.plain(), fields, list(root.overruled())), notes


def _left_out(answer: Judged) -> dict[str, list[str]]:
    """The keys that have a field, by their object's pointer, whether the object has them or not."""
    keys: dict[str, list[str]] = {}
    for pointer in filter(None, answer.fields):
        holder, _, key = pointer.rpartition("/")
        keys.setdefault(holder, []).append(key.replace("~1", "/").replace("~0", "~"))
    return keys


def _tree(value: Any, pointer: str, answer: Judged, reported: dict[str, list[str]]) -> _Node:
    field = None
    if isinstance(value, dict):
        keys = dict.fromkeys([*value, *reported.get(pointer, ())])
        value = {key: _tree(value.get(key, _LEFT_OUT), below(pointer, key), answer, reported) for key in keys}
    elif isinstance(value, list):
        value = [_tree(each, below(pointer, index), answer, reported) for index, each in enumerate(value)]
    else:
        field = answer.fields.get(pointer)
    return _Node(value, field, pointer in answer.overruled)


class _Merger:
    def __init__(self, overlap: bool) -> None:
        self._overlap = overlap  # if the parts don't, as the pages of a scan, an item that comes again is another item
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

    def merged(self, nodes: list[_Node], pointer: str) -> _Node:
        if not (given := [each for each in nodes if not each.is_absent]):
            return min(nodes, key=lambda each: each.confidence)
        if len(given) > 1 and pointer not in self.alone:
            is_overruled = any(each.is_overruled for each in given)
            if all(isinstance(each.value, list) for each in given):
                return _Node(self._joined([each.value for each in given], pointer), is_overruled=is_overruled)
            if all(isinstance(each.value, dict) for each in given):
                keys = dict.fromkeys(key for each in given for key in each.value)
                members = {key: [each.value[key] for each in given if key in each.value] for key in keys}
                value = {key: self.merged(each, below(pointer, key)) for key, each in members.items()}
                return _Node(value, is_overruled=is_overruled)
        return _best(given)

    def _joined(self, lists: list[list[_Node]], pointer: str) -> list[_Node]:
        """An item is a repeat if the part before has one with mostly the same evidence. With no evidence, if equal."""
        copies: list[list[_Node]] = []  # of each item
        before: list[tuple[set[int], list[_Node]]] = []
        seen: set[object] = set()
        for items in lists:
            now = []
            for item in items:
                evidence = item.evidence()
                if item.key in seen and (pointer in self._unique or (self._overlap and not evidence)):
                    continue
                twin = max(before, key=lambda each: _likeness(evidence, each[0]), default=None)
                if twin and _likeness(evidence, twin[0]) > 0.5:
                    before = [each for each in before if each is not twin]
                    own = twin[1]
                else:
                    copies.append(own := [])
                own.append(item)
                now.append((evidence, own))
            before = now
            seen |= {each.key for each in items}
        return [self.merged(each, below(pointer, index)) for index, each in enumerate(copies)]


def _likeness(one: set[int], other: set[int]) -> float:
    return len(one & other) / max(1, min(len(one), len(other)))


def _best(nodes: list[_Node]) -> _Node:
    """Of two values that conflict, at most one is right. So the rival's confidence counts against the winner's."""
    best = max(nodes, key=lambda each: each.support)
    rival = max((each.confidence for each in nodes if each.key != best.key), default=0.0)
    if not (best.field and rival):
        return best
    chance = best.confidence * (1 - rival) / (1 - best.confidence * rival) if rival < 1 else 0.5
    return replace(best, field=replace(best.field, confidence=round(chance, 3)))
