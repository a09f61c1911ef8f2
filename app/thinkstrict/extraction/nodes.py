"""An answer to one part of a document, as a tree in which each value has what is known of it."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from grammars.cursor import below
from thinkstrict.extraction.exact import Number, dumps
from thinkstrict.extraction.pointers import steps_of
from thinkstrict.replies import Field

_LEFT_OUT: Any = object()


class Judged(NamedTuple):
    """An answer, with what is known of its fields."""

    value: Any  # from `exact.loads`
    fields: Mapping[str, Field]  # with offsets into the whole document
    overruled: Sequence[str]
    source: str = ""  # names its part, as in "part 2"
    text: str = ""  # of its part


@dataclass(eq=False)
class Node:
    value: Any  # a dict or a list of nodes, or else a scalar or _LEFT_OUT
    part: int  # the index of the answer that it is from
    field: Field | None = None
    is_overruled: bool = False
    doubt: str = ""  # why a person should check it, in words that follow its name

    @classmethod
    def of(cls, answer: Judged, part: int) -> "Node":
        reported: dict[str, list[str]] = {}  # the keys that have a field, whether their object has them or not
        for pointer in filter(None, answer.fields):
            reported.setdefault(pointer.rpartition("/")[0], []).append(steps_of(pointer)[-1])

        def tree(value: Any, pointer: str) -> Node:
            field = None
            if isinstance(value, dict):
                keys = dict.fromkeys([*value, *reported.get(pointer, ())])
                value = {key: tree(value.get(key, _LEFT_OUT), below(pointer, key)) for key in keys}
            elif isinstance(value, list):
                value = [tree(each, below(pointer, index)) for index, each in enumerate(value)]
            else:
                field = answer.fields.get(pointer)
            return cls(value, part, field, pointer in answer.overruled)

        return tree(answer.value, "")

    def walk(self, pointer: str = "") -> Iterator[tuple[str, "Node"]]:
        yield pointer, self
        if not self.is_scalar:
            for step, each in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from each.walk(below(pointer, step))

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: each.plain() for key, each in self.value.items() if each.value is not _LEFT_OUT}
        return [each.plain() for each in self.value] if isinstance(self.value, list) else self.value

    @functools.cached_property
    def scalars(self) -> dict[str, "Node"]:
        """Those that are given, by their pointers within it."""
        return {pointer: each for pointer, each in self.walk() if each.is_scalar and not each.is_absent}

    @functools.cached_property
    def key(self) -> object:
        """Equal for two spellings of one value."""
        if isinstance(self.value, Number):
            return Decimal(self.value)
        return " ".join(dumps(self.plain()).casefold().split())

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.value, dict | list)

    @property
    def is_absent(self) -> bool:
        return self.value is _LEFT_OUT or self.value is None or self.value == ""

    @property
    def is_option(self) -> bool:
        """Whether it was chosen from a closed set, and so was not copied from the text."""
        return isinstance(self.value, bool) or bool(self.field and self.field.probabilities)

    @property
    def has_evidence(self) -> bool:
        return bool(self.field and self.field.evidence)

    @property
    def confidence(self) -> float:
        return self.field.confidence if self.field else 0.0

    @property
    def support(self) -> float:
        return sum(each.confidence for each in self.scalars.values())
