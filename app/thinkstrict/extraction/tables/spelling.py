"""Reads a cell as a value, and tells a person's change from a spreadsheet's own respelling."""

import contextlib
import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from dateutil import parser
from openpyxl.utils.datetime import from_excel
from openpyxl.utils.escape import unescape

from thinkstrict.extraction import exact
from thinkstrict.extraction.columns import Column
from thinkstrict.extraction.tables.book import Formula
from thinkstrict.extraction.tables.csv_book import as_text
from thinkstrict.extraction.tables.table import Typed
from thinkstrict.extraction.tables.xlsx_book import DIGITS, as_cell

_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?=\{mark}?\d)([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)(\{mark}\d+)?([eE][-+]?\d{{1,3}})?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_DATES = ("date", "date-time")
_SHOWN_DIGITS = 9  # a CSV has a number as its cell showed it, and that is cut to about this many digits
# A spreadsheet writes these in its user's language.
_TRUE = (
    "true yes y x 1 wahr ja vrai oui verdadero sí vero verdadeiro waar sant sand tosi prawda pravda igaz истина doğru"
)
_FALSE = "false no n 0 falsch nein faux non falso onwaar falskt falsk usann epätosi fałsz nepravda hamis ложь yanlış"
_TRUTHS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


class AmbiguousError(ValueError):
    def __init__(self, cell: Any, readings: list[Any]) -> None:
        super().__init__(f"{cell!r} could be {' or '.join(map(exact.dumps, readings))}; write it as one of those")
        self.readings = readings


class UnfitCellError(ValueError):
    def __init__(self, cell: Any, reading: Any, column: Column) -> None:
        unfit = f"{as_shown(cell)!r:.80} does not fit the schema of {column.name} ({column.fault(reading)})"
        super().__init__(f"it is empty, and the schema requires {column.name}" if reading is None else unfit)
        self.reading = reading


class Spelling:
    """Of one file. Its other cells tell whether `1,234` has a decimal mark, and whether `1/2/2031` is in January."""

    def __init__(self, delimiter: str, cells: Iterable[tuple[Any, Any, Column]] = ()) -> None:
        """A workbook has no `delimiter`. `cells` are those of the fields, each with the value that was written."""
        self._is_text = bool(delimiter)
        marks, orders = set[str](), Counter[bool | None]()
        for cell, value, column in cells:
            if isinstance(cell, str) and isinstance(value, exact.Number) and len(found := _numbers(cell)) == 1:
                marks |= found.keys()
            elif isinstance(value, str) and column.format in _DATES:
                orders.update(_orders(cell, value))
        self._mark = marks.pop() if len(marks) == 1 else None
        self._may_have_commas = self._mark == "," or delimiter == ";"  # as a spreadsheet with decimal commas delimits
        ranked = [*orders.most_common(2), (None, 0), (None, 0)]
        self._is_day_first = ranked[0][0] if ranked[0][1] > ranked[1][1] else None

    def is_same(self, cell: Any, value: Any, format: str | None = None) -> bool:
        if cell is None or (isinstance(cell, str) and not cell.strip()):
            return value in (None, []) or (isinstance(value, str) and not value.strip())
        if isinstance(value, Typed) and not isinstance(cell, str):
            return bool(cell == value.value)
        if isinstance(cell, str) and (cell == value or _plain(cell) in _spellings(value)):
            return True
        if isinstance(value, bool):
            return _TRUTHS.get(_plain(str(cell)).casefold()) is value
        if isinstance(value, exact.Number):
            return any(self._is_rounded(each, Decimal(value), cell) for each in self._numbers(cell))
        if isinstance(value, str) and format in _DATES:
            found = self._dates(cell)
            return len(found) == 1 and _is_that_date(found[0], value, cell) and not _has_zone(cell)
        if isinstance(value, str):  # in a workbook, a spreadsheet leaves text as it is
            return (self._is_text or not isinstance(cell, str)) and self._is_respelled(cell, value.strip())
        if isinstance(value, list) and type(cell) is int:  # as a list with a sheet of its own was shown
            return cell == len(value) and all(isinstance(each, dict) for each in value)
        return value is not None and isinstance(cell, str) and value in (*_json(cell), _items(cell))

    def read(self, cell: Any, old: Any, column: Column) -> Any:
        """The value that a changed cell stands for. A ValueError says why there is none that fits."""
        is_grouped = isinstance(old, exact.Number) and len(set(_numbers(old).values())) > 1
        if self._is_text and self._may_have_commas and is_grouped and cell == old.replace(".", ""):
            cause = f"{cell} may only be how a spreadsheet with decimal commas read {old}"
            raise ValueError(f"{cause}; write {old.replace('.', ',')}, or else {cell}.0")
        groups = [each for each in self._readings(cell, old, column) if each]
        for group in groups:
            fitting = {exact.dumps(each): each for each in group if not column.fault(each)}
            if len(fitting) > 1:
                raise AmbiguousError(cell, list(fitting.values()))
            if fitting:
                return fitting.popitem()[1]
        raise UnfitCellError(cell, groups[0][0], column)

    def _readings(self, cell: Any, old: Any, column: Column) -> Iterator[list[Any]]:
        """From the likeliest kind of value to the least. Two of one kind are a doubt."""
        text = as_shown(cell)
        if not text:
            yield from ([None], [[]], [""])
            return
        if column.format in _DATES:
            yield [_iso(each, column.format, old) for each in self._dates(cell) if not _has_zone(cell)]
        if isinstance(cell, bool):
            yield [cell]
        if type(old) is str or re.match(r"0\d", text):
            yield [text]
        yield [exact.Number(format(each, "f")) for each in self._numbers(cell)]
        truth = _TRUTHS.get(text.casefold())
        if truth is not None and (isinstance(old, bool) or text.casefold() in ("true", "false")):
            yield [truth]
        yield _json(text)
        if isinstance(old, list):
            yield [_items(text)]
        yield [text]
        yield [each for each in column.options if isinstance(each, str) and each.casefold() == text.casefold()]
        yield [] if truth is None else [truth]
        yield [_items(text)]

    def _numbers(self, cell: Any) -> list[Decimal]:
        if type(cell) in (int, float):
            return [Decimal(cell if isinstance(cell, int) else f"{cell:.{DIGITS}g}")]
        if not isinstance(cell, str):
            return []
        if cell.rstrip().endswith("%"):  # the schema may want either
            return [each for number in self._numbers(cell.rstrip()[:-1]) for each in (number, number / 100)]
        found = _numbers(cell)
        mark = self._mark or ("." if "." in cell and not self._may_have_commas else None)  # which is how it was written
        return [found[mark]] if mark and mark in found else list(dict.fromkeys(found.values()))

    def _dates(self, cell: Any) -> list[datetime]:
        if re.fullmatch(r"[1-9]\d{4}(\.\d+)?", as_shown(cell)):  # a count of days, in a cell that has lost its format
            cell = from_excel(float(as_shown(cell)))
        if isinstance(cell, date):
            return [cell if isinstance(cell, datetime) else datetime.combine(cell, time())]
        found = _dates(cell) if isinstance(cell, str) and len(re.findall(r"\d+|[^\W\d]{3,}", cell)) >= 3 else {}
        return [found[self._is_day_first]] if self._is_day_first in found else list(found.values())

    def _is_rounded(self, shown: Decimal, value: Decimal, cell: Any) -> bool:
        """Whether `shown` is the value, or all that a spreadsheet has kept of it."""
        if shown == value:
            return True
        if _digits(shown) > DIGITS:
            return False
        if _digits(value) > DIGITS and abs(shown - value) < Decimal(10) ** (value.adjusted() - DIGITS + 1):
            return True
        if not (self._is_text and isinstance(cell, str)):
            return False
        is_cut = "e" in cell.lower() or (value != value.to_integral() and sum(map(str.isdigit, cell)) >= _SHOWN_DIGITS)
        return is_cut and 2 * abs(shown - value) <= Decimal(10) ** int(shown.as_tuple().exponent)

    def _is_respelled(self, cell: Any, text: str) -> bool:
        """Whether a spreadsheet took this text for a number, a date or a truth value, and wrote that its own way."""
        shown = as_shown(cell)
        if text.casefold() in ("true", "false"):
            return _TRUTHS.get(shown.casefold()) is (text.casefold() == "true") and (
                cell is True or cell is False or shown.isupper()
            )
        share = Decimal("0.01") if text.endswith("%") else 1
        if numbers := _numbers(text.removesuffix("%")):
            pairs = ((each, number * share) for each in self._numbers(cell) for number in numbers.values())
            is_equal = any(self._is_rounded(*pair, cell) for pair in pairs)
            if is_equal or not _dates(text):
                return is_equal and not re.match(r"0\d", shown)  # a spreadsheet drops zeros, and never adds one
        if isinstance(cell, str) and re.sub(r"\d", "0", shown) == re.sub(r"\d", "0", text):
            return False  # the same spelling, with other digits
        meant = _dates(text).values()
        if isinstance(cell, time):
            return any(each.time() == cell for each in meant)
        found = [cell] if isinstance(cell, datetime) else _dates(shown).values()
        return any(each in found or shown == f"{each:%b-%y}" for each in meant)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", unescape(text))).strip()


def _spellings(value: Any) -> Iterator[str]:
    """How the value is written in either kind of file. A spreadsheet may drop a CSV's control characters."""
    yield _plain(text := as_text(value))
    yield _plain(re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f]", "", text))
    if isinstance(typed := as_cell(value, None)[0], str):
        yield _plain(typed)


def as_shown(cell: Any) -> str:
    """A cell or a value as text, without the apostrophe that keeps a CSV's text from being a formula."""
    if isinstance(cell, Formula):
        cell = cell.text
    elif isinstance(cell, bool | dict | list):
        cell = exact.dumps(cell)
    elif isinstance(cell, str) and cell.startswith("'") and as_text(cell[1:]) == cell:
        cell = cell[1:]
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, float):
        return format(Decimal(f"{cell:.{DIGITS}g}"), "f")
    return "" if cell is None else _plain(str(cell))


def _json(text: str) -> list[Any]:
    with contextlib.suppress(ValueError, RecursionError):
        return [exact.typed(text)] if text.lstrip().startswith(("[", "{")) else []
    return []


def _items(text: str) -> list[str]:
    return [each.strip() for each in text.split(";") if each.strip()]


def _digits(number: Decimal) -> int:
    return len("".join(map(str, number.as_tuple().digits)).strip("0"))


def _numbers(text: str) -> dict[str, Decimal]:
    """By decimal mark, what the text means with that one. A currency's sign is passed over."""
    if len(text) > 100:
        return {}
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = _GROUPING.sub("", "".join(each for each in text if unicodedata.category(each) != "Sc")).strip()
    text = re.sub(r"^-\s+", "-", re.sub(r"^\((.*)\)$", r"-\1", text))
    fitting = (mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text))
    return {mark: Decimal(text.replace("," if mark == "." else ".", "").replace(",", ".")) for mark in fitting}


@functools.lru_cache(maxsize=4096)
def _dates(text: str) -> dict[bool | None, datetime]:
    """By whether the day comes first, or under None where the order leaves no doubt."""
    text, found = text.strip(), dict[bool | None, datetime]()
    if len(text) > 40 or not re.search(r"\d", text) or re.fullmatch(r"[-+]?\d+", text):
        return {}
    # With the year first, the month is next. With dots, the day is first.
    orders = [False] if re.match(r"\d{4}\D", text) else [True] if re.match(r"\d\d?\. ?\d", text) else [True, False]
    start = datetime(date.today().year, 1, 1)  # as a spreadsheet completes a date
    for order in orders:
        with contextlib.suppress(ValueError, ArithmeticError):
            found[order] = parser.parse(text, dayfirst=order, default=start, ignoretz=True)
    return found if len(set(found.values())) > 1 else dict(zip([None], found.values(), strict=False))


def _orders(cell: Any, value: str) -> list[bool | None]:
    """What a date's cell says of whether the day comes first. None is for one that no spreadsheet has respelled."""
    if not isinstance(cell, str) or cell == value:
        return [None]
    if (parts := re.match(r"(\d\d?)[/-](\d\d?)[/-]", cell)) and max(map(int, parts.groups())) > 12:
        return [int(parts[1]) > 12]
    return [order for order, each in _dates(cell).items() if order is not None and _is_that_date(each, value, cell)]


def _is_that_date(found: datetime, value: str, cell: Any) -> bool:
    """A year may have lost its century, and a time its seconds' fraction."""
    with contextlib.suppress(ValueError):
        meant = datetime.fromisoformat(value).replace(tzinfo=None)
        if isinstance(cell, str) and not re.search(r"\d{4}", cell) and found.year % 100 == meant.year % 100:
            found = found.replace(year=meant.year)
        return abs(found - meant) < timedelta(seconds=1)
    return False


def _has_zone(cell: Any) -> bool:
    return isinstance(cell, str) and bool(re.search(r":\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$", cell.strip()))


def _iso(moment: datetime, format: str | None, old: Any) -> str:
    """A workbook has no time zones, so a time keeps the one that it had."""
    if format == "date":
        return moment.date().isoformat()
    zone = re.search(r"(Z|[-+]\d\d:\d\d)$", old) if isinstance(old, str) else None
    return moment.isoformat() + (zone[0] if zone else "")
