"""Reads the numbers that a text writes in digits, with any locale's separators. It takes `plain` text."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

_MOST_DIGITS = 60
_NUMERAL = regex.compile(
    r"""(?<!\d) (?:
        (?P<date> (?: (?P<year>\d{4}) (?P<mark>[-/.]) \d\d? (?P=mark) \d\d?
                    | \d\d? (?P<mark>[-/.]) \d\d? (?P=mark) (?: (?P<year>\d{4}) | \d\d ) ) (?![.,]?\d) )
      | [1-9]\d{0,2} (?:\ \d{3})+ (?:[.,]\d+)? (?![.,]?\d)
      | (?<![\w.]) \.\d+ (?![.,]?\d)
      | \d+ (?:[.,']\d+)* )""",
    regex.VERBOSE,
)
_GROUPED = regex.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}(?:(?P=mark)\d{3})*|[1-9]\d?(?:(?P<mark>,)\d\d)+,\d{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
_UNGROUPED = regex.compile(r"\d+|\d*[.,]\d+")
_CENTS = regex.compile(r"\d([.,])\d\d(?![.,]?\d)")
_MINUS = regex.compile(r"(?<![\w).-])-(?:\p{Sc} ?)?\Z")
_DASH_OR_MINUS = regex.compile(r"(?:(?<!\d ?)- |\()(?:\p{Sc} ?)?\Z")
_TRAILING_MINUS = regex.compile(r"(?<=[.,]\d\d)-(?!\S| ?\d)")
_CURRENCY = regex.compile(r"\p{Sc}")
_REACH = 5  # characters before a number in which its sign may be


class Numeral(NamedTuple):
    start: int
    end: int
    values: tuple[Decimal, ...]  # what it may mean. None at all for `1.2.3`


def numerals(text: str) -> Iterator[Numeral]:
    """Each is whole, with its sign, so that no part of one is taken for a number. Of a date, only the year is one."""
    marks = Counter(_CENTS.findall(text))
    point = max(marks, key=marks.__getitem__) if marks["."] != marks[","] else None
    for found in _NUMERAL.finditer(text):
        if found["date"]:
            yield from [Numeral(*found.span("year"), (Decimal(found["year"]),))] if found["year"] else ()
        elif "," in found[0] and not readings(found[0]):  # a row of a CSV file
            cells = regex.finditer(r"[^,]+", text, pos=found.start(), endpos=found.end())
            yield from (_signed(text, *cell.span(), readings(cell[0])[:1]) for cell in cells)
        else:
            yield _signed(text, *found.span(), _likely(text, *found.span(), point))


def readings(numeral: str) -> tuple[Decimal, ...]:
    """What digits with separators may mean. Only a form such as `1,500` has two, and the English one is first."""
    if len(numeral) > _MOST_DIGITS:
        return ()
    found = []
    if grouped := _GROUPED.fullmatch(numeral):
        whole = grouped["whole"].replace(grouped["mark"], "")
        found.append(Decimal(f"{whole}.{grouped['fraction']}" if grouped["fraction"] else whole))
    if _UNGROUPED.fullmatch(numeral):
        found.insert(0 if "." in numeral else len(found), Decimal(numeral.replace(",", ".")))
    return tuple(found)


def _likely(text: str, start: int, end: int, point: str | None) -> tuple[Decimal, ...]:
    """`1.500` is read by the text's own decimal `point`. If it has none, money and `4,000` are thousands."""
    values = readings(numeral := text[start:end])
    if len(values) < 2:
        return values
    if point:
        return (min(values) if point in numeral else max(values),)
    is_thousands = numeral.endswith("000") or _CURRENCY.search(text, max(0, start - 2), end + 2)
    return (max(values),) if is_thousands else values


def _signed(text: str, start: int, end: int, values: tuple[Decimal, ...]) -> Numeral:
    negative, lead = tuple(each.copy_negate() for each in values), max(0, start - _REACH)
    before = text[lead:start]
    if minus := _MINUS.search(before):
        return Numeral(lead + minus.start(), end, negative)
    if _TRAILING_MINUS.match(text, end):
        return Numeral(start, end + 1, negative)
    # A dash, an accountant's brackets, or `RM-0.02`.
    may_be_negative = _DASH_OR_MINUS.search(before) or (before[-1:] == "-" and _CENTS.search(text, start, end))
    return Numeral(start, end, values + negative if may_be_negative else values)
