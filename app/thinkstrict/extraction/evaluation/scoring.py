"""Compares an answer with its label, value by value. The items of a list are paired, whatever their order."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from grammars.cursor import below
from grammars.schema.drafts import Document, Link, Node, Schema, in_place
from thinkstrict.extraction import exact
from thinkstrict.extraction.evaluation.sameness import keys_of
from thinkstrict.replies import Field

Fault = Literal["wrong", "invented", "missed", "failed"]


class Score(NamedTuple):
    """Of one labelled value, or of one item that a list should not have."""

    name: str  # of its field, as in "items[].amount"
    place: str  # its pointer in the label, by which two answers' scores are compared
    expected: Any
    given: Any
    fault: Fault | None
    field: Field | None  # None where the reply has no confidence for it, as for an item that it left out
    is_option: bool = False  # of an enum, a choice or a boolean

    @property
    def is_right(self) -> bool:
        return self.fault is None


class _Shape:
    """What the schema says of one place, in all its alternatives."""

    def __init__(self, schemas: Sequence[Schema | None]) -> None:
        seen: set[Link] = set()
        self._nodes = [node for each in schemas for node in _alternatives(each, seen)]
        self._format = next((each["format"] for each in self._nodes if "format" in each), None)
        constants = [each["const"] for each in self._nodes if "const" in each]
        self._options = [*constants, *(option for each in self._nodes for option in each.get("enum", ()))]
        self._texts = {each for each in self._options if isinstance(each, str)}
        self.member = functools.cache(self._member)

    @functools.cached_property
    def item(self) -> "_Shape":
        return _Shape([inner for each in self._nodes for inner in (each.get("items"), *each.get("prefixItems", ()))])

    def keys(self, value: Any) -> frozenset[Hashable]:
        return keys_of(value, self._format, is_option=type(value) is str and value in self._texts)

    def is_closed(self, value: Any) -> bool:
        return bool(self._options) or isinstance(value, bool)

    def _member(self, key: str) -> "_Shape":
        return _Shape([each.get("properties", {}).get(key, each.get("additionalProperties")) for each in self._nodes])


class _Place(NamedTuple):
    shape: _Shape
    name: str = ""
    in_label: str = ""
    in_answer: str | None = ""  # None in an item that the answer lacks
    is_whole: bool = False  # in a list, where a key that the label lacks is absent

    def member(self, key: str) -> "_Place":
        name, in_answer = f"{self.name}.{key}" if self.name else key, self._below(key)
        return _Place(self.shape.member(key), name, below(self.in_label, key), in_answer, self.is_whole)

    def item(self, in_label: int | str, in_answer: int | None) -> "_Place":
        pointer = None if in_answer is None else self._below(in_answer)
        return _Place(self.shape.item, f"{self.name}[]", below(self.in_label, in_label), pointer, is_whole=True)

    def _below(self, step: int | str) -> str | None:
        return None if self.in_answer is None else below(self.in_answer, step)


class Scorer:
    def __init__(self, schema: Any) -> None:
        self._root = _Place(_Shape([Document(exact.dumps(schema)).root.schema]))

    def scores(self, label: Any, answer: Any, fields: Mapping[str, Field] | None = None) -> list[Score]:
        """Both have their numbers as `exact.Number`."""
        return list(_scores(self._root, label, answer, fields or {}))

    def failures(self, label: Any) -> list[Score]:
        """Where there is no answer, not even an absent value is right."""
        return [each._replace(fault="failed") for each in self.scores(label, None)]


def _scores(at: _Place, label: Any, answer: Any, fields: Mapping[str, Field]) -> Iterator[Score]:
    if isinstance(label, dict) and (label or not at.is_whole):
        members = answer if isinstance(answer, dict) else {}
        unlabelled = [key for key in members if key not in label] if at.is_whole else []
        for key in (*label, *(key for key in unlabelled if _leaves(at.shape.member(key), members[key]))):
            yield from _scores(at.member(key), label.get(key), members.get(key), fields)
    elif isinstance(label, list) and label:
        yield from _items(at, label, answer if isinstance(answer, list) else [], fields)
    elif isinstance(answer, list) and answer and not _leaves(at.shape, label):
        yield from _items(at, [], answer, fields)
    else:
        expected, given = (frozenset().union(*_leaves(at.shape, each).values()) for each in (label, answer))
        fault: Fault | None = "wrong" if expected and given else "missed" if expected else "invented" if given else None
        if expected & given and not isinstance(answer, dict | list):
            fault = None
        field = _field_at(at.in_answer, answer, fields)
        yield Score(at.name or "answer", at.in_label, label, answer, fault, field, at.shape.is_closed(label))


def _items(at: _Place, label: list[Any], answer: list[Any], fields: Mapping[str, Field]) -> Iterator[Score]:
    pairs = _paired(at.shape.item, label, answer)
    for index, item in enumerate(label):
        if index in pairs:
            yield from _scores(at.item(index, pairs[index]), item, answer[pairs[index]], fields)
        else:
            yield from (each._replace(fault="missed") for each in _scores(at.item(index, None), item, None, fields))
    for count, index in enumerate(sorted(set(range(len(answer))) - set(pairs.values()))):
        extra = at.item(f"+{count}", index)
        field = _field_at(extra.in_answer, answer[index], fields)
        yield Score(extra.name, extra.in_label, None, answer[index], "invented", field)


def _paired(shape: _Shape, label: list[Any], answer: list[Any]) -> dict[int, int]:
    """The pairs with the most right values. Two items that have no value in common are no pair."""
    if not (label and answer):
        return {}
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    given = [_leaves(shape, each) or {"": frozenset([None])} for each in answer]
    holders, filled = defaultdict(set), defaultdict[str, Any](lambda: np.zeros(len(answer)))
    for index, leaves in enumerate(given):
        for pointer, keys in leaves.items():
            filled[pointer][index] = 1
            for key in keys:
                holders[pointer, key].add(index)
    gains = np.zeros((len(label), len(answer)))
    for row, item in zip(gains, label, strict=True):
        for pointer, keys in (_leaves(shape, item) or {"": frozenset([None])}).items():
            row[list(set().union(*(holders[pointer, key] for key in keys)))] += 1
        absent = [below("", key) for key, each in item.items() if each is None] if isinstance(item, dict) else []
        row += (row > 0) * (sum(1 - filled[each] for each in absent) + 1 / (len(label) + 1))  # of equals, more pairs
    found = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return {int(one): int(other) for one, other in found if gains[one, other]}


def _leaves(shape: _Shape, value: Any, pointer: str = "") -> dict[str, frozenset[Hashable]]:
    """The keys of the scalars that are not absent. Those of one list are together."""
    if not isinstance(value, dict | list):
        keys = shape.keys(value)
        return {pointer: keys} if keys else {}
    leaves: dict[str, frozenset[Hashable]] = {}
    for step, each in value.items() if isinstance(value, dict) else (("", item) for item in value):
        inner = shape.member(step) if isinstance(value, dict) else shape.item
        for place, keys in _leaves(inner, each, below(pointer, step)).items():
            leaves[place] = leaves.get(place, frozenset()) | keys
    return leaves


def _field_at(pointer: str | None, value: Any, fields: Mapping[str, Field]) -> Field | None:
    """An item or an object goes unchecked as soon as one of its values does, so it has the surest one's field."""
    if pointer is None or not fields:
        return None
    if value and isinstance(value, dict | list):
        steps = value.items() if isinstance(value, dict) else enumerate(value)
        inner = filter(None, (_field_at(below(pointer, step), each, fields) for step, each in steps))
        return max(inner, key=lambda each: each.confidence, default=None)
    while pointer and pointer not in fields:  # an absent object stands for its keys
        pointer = pointer.rpartition("/")[0]
    return fields.get(pointer)


def _alternatives(schema: Schema | None, seen: set[Link]) -> Iterator[Node]:
    if isinstance(schema, Node):
        yield schema
        inner = [each for keyword, each in in_place(schema) if keyword not in ("not", "if")]
        if (link := schema.get("$ref")) and link not in seen:
            seen.add(link)
            inner.append(link.schema)
        for each in inner:
            yield from _alternatives(each, seen)
