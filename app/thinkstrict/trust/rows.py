"""Keeps the lines on which each item of a list was found, so that its other values are sought there."""

import functools
import re
from bisect import bisect_left, bisect_right
from decimal import Decimal

from thinkstrict.trust.finding import Passage
from thinkstrict.trust.sources import Sources
from thinkstrict.trust.values import Value

_NEAREST = 8  # passages on each side of an item's name
_BACKWARDS = 4  # times as far, since an item's values tend to follow its name


class Rows:
    """An item's name is the first of its values to be placed."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._names: dict[Value, Passage] = {}
        self._lines: dict[Value, set[int]] = {}
        self._named_lines: set[tuple[str, int]] = set()  # each with its list's pointer
        self._in_one_row: set[Value] = set()  # the items that have a number on their name's line

    def __contains__(self, item: Value) -> bool:
        return item in self._names

    def add(self, item: Value, value: Value, passage: Passage) -> None:
        line = self._line(passage)
        if item not in self._names:
            self._names[item] = passage
            self._named_lines.add((_list_of(item), line))
        elif isinstance(value.scalar, Decimal) and line == self._line(self._names[item]):
            self._in_one_row.add(item)
        self._lines.setdefault(item, set()).add(line)

    def options(self, item: Value, value: Value, passages: list[Passage]) -> list[Passage]:
        """Those that may be this item's, the likeliest first. A small number is all over a page by chance."""
        name = self._names[item]
        at = bisect_left(passages, name)
        near = passages[max(0, at - _NEAREST) : at + _NEAREST]
        if isinstance(value.scalar, Decimal):
            near = [each for each in near if self._may_hold(item, self._line(each))]

        def rank(passage: Passage) -> tuple[int, bool, bool, int]:
            distance = max(passage.start - name.end, _BACKWARDS * (name.start - passage.end))
            is_apart = self._line(passage) not in self._lines[item]
            return self._sources.turns_ago(passage.start), is_apart, passage.is_loose, distance

        return sorted(near, key=rank)

    def _may_hold(self, item: Value, line: int) -> bool:
        own = self._line(self._names[item])
        is_anothers = line != own and (_list_of(item), line) in self._named_lines
        return not is_anothers and (item not in self._in_one_row or abs(line - own) <= 1)

    @functools.cached_property
    def _breaks(self) -> list[int]:
        return [each.start() for each in re.finditer(r"[\n\0]", self._sources.text)]

    def _line(self, passage: Passage) -> int:
        return bisect_right(self._breaks, passage.start)


def _list_of(item: Value) -> str:
    return item.pointer.rpartition("/")[0]
