"""Inserts and deletes rows or columns, and has the references in formulas follow, as a spreadsheet does."""

import itertools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from openpyxl.utils import column_index_from_string, get_column_letter

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384  # Excel's own limits

_COLUMN, _ROW = r"\$?[A-Za-z]{1,3}", r"\$?\d+"
_REFERENCE = re.compile(
    rf"""
    "[^"]*"
    | (?<![\w.$!]) (?P<sheet> (?:'(?:[^']|'')+' | (?:\[\d+\])?[\w.]+) !)?
      (?P<cells> {_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})? | {_COLUMN}:{_COLUMN} | {_ROW}:{_ROW}) (?![\w.(!\[])
    | \[[^\]]*\] | '[^']*'
    """,
    re.VERBOSE,
)
_CORNER = re.compile(r"(\$?[A-Za-z]+)?(\$?\d+)?")


class DeletedError(Exception):
    """A reference has nothing left to refer to."""


class Shift:
    """Gives each of the wanted things its place, among those that are there. The others of those are deleted."""

    def __init__(
        self,
        present: Mapping[int, Hashable],
        wanted: Sequence[Hashable],
        start: int,
        group: Callable[[Any], object] = lambda _: True,
    ) -> None:
        """A new one follows the one before it. If those present are in another order, a new group goes last."""
        old = {token: index for index, token in present.items()}
        self._deleted = sorted(present.keys() - {old.get(token) for token in wanted})
        kept = [old[token] for token in wanted if token in old]
        is_in_order, end = kept == sorted(kept), max(present, default=start - 1) + 1
        added: dict[int, list[Hashable]] = {}  # by the index that they go before
        before, last = min(present, default=start), None
        for token in wanted:
            if token in old:
                before = old[token] + 1
            else:
                before = before if is_in_order or (last is not None and group(last) == group(token)) else end
                added.setdefault(before, []).append(token)
            last = token
        self._at = sorted(added)
        self._sums = [0, *itertools.accumulate(len(added[index]) for index in self._at)]
        self.places = {token: self(old[token]) for token in wanted if token in old}
        for index, tokens in added.items():
            self.places |= {token: at for at, token in enumerate(tokens, self(index) - len(tokens))}
        self.span = (min(present), max(present)) if present else (0, 0)
        self._new_span = min(self.places.values(), default=0), max(self.places.values(), default=0)

    def __bool__(self) -> bool:
        return bool(self._at or self._deleted)

    def __call__(self, index: int) -> int:
        return index + self._sums[bisect_right(self._at, index)] - bisect_left(self._deleted, index)

    def deletes(self, index: int) -> bool:
        return self._deleted[(at := bisect_left(self._deleted, index)) : at + 1] == [index]

    def range(self, first: int, last: int, grows: tuple[bool, bool] = (False, False)) -> tuple[int, int]:
        """One that covers all that was there may grow, at either end, to cover all that is there now."""
        start, end = self(first), self(last) - self.deletes(last)
        if self.places and first <= self.span[0] and last >= self.span[1]:
            start = min(start, self._new_span[0]) if grows[0] else start
            end = max(end, self._new_span[1]) if grows[1] else end
        if end < start:
            raise DeletedError
        return start, end


def shifted(formula: str, title: str, rows: Shift, columns: Shift, *, is_local: bool, row: int = 0) -> str:
    """With its references to the sheet `title` moved. `is_local` says that it is on that sheet, perhaps in a `row`.

    A total over the table takes in the new rows. A running total, which stands in one of the table's rows, does not.
    """
    is_in_table = is_local and rows.span[0] <= row <= rows.span[1] and row > 0

    def moved(found: re.Match[str]) -> str:
        sheet = found["sheet"] or ""
        named = sheet.removesuffix("!").removeprefix("'").removesuffix("'").replace("''", "'")
        if not found["cells"] or not (named.casefold() == title.casefold() if sheet else is_local):
            return found[0]
        corners = [_CORNER.findall(each)[0] for each in found["cells"].split(":")]
        letters, digits = zip(*corners, strict=True)
        if digits[0]:
            grows = [len(corners) > 1 and (each.startswith("$") or not is_in_table) for each in digits]
            ends = rows.range(*_ends(digits, int), (grows[0], grows[-1]))
            digits = _spelled(digits, (str(min(each, MOST_ROWS)) for each in ends))
        if letters[0]:
            ends = columns.range(*_ends(letters, column_index_from_string))
            letters = _spelled(letters, (get_column_letter(min(each, MOST_COLUMNS)) for each in ends))
        return sheet + ":".join(map("".join, zip(letters, digits, strict=True)))

    return _REFERENCE.sub(moved, formula)


def _ends(parts: Sequence[str], read: Callable[[str], int]) -> tuple[int, int]:
    numbers = [read(each.lstrip("$")) for each in parts]
    return min(numbers), max(numbers)


def _spelled(old: Sequence[str], new: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"${each}" if was.startswith("$") else each for was, each in zip(old, new, strict=False))
