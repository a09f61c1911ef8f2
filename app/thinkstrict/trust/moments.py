"""Finds a date or a time of day in its local spellings. It looks only around the places that have its day or hour."""

import contextlib
import datetime
import functools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import regex

from thinkstrict.trust.calendar import calendar
from thinkstrict.trust.folding import Folded, letters, plain
from thinkstrict.trust.languages import Languages
from thinkstrict.trust.number_words import NumberWords
from thinkstrict.trust.sources import Span

Moment = datetime.date | datetime.time  # a datetime is a date too

_REACH = 48  # characters on each side of a day
_NEXT_TWO = re.compile(r"(\D*)(\d*)(\D*)(\d*)")
_WORD = regex.compile(r"[\pL\pM]+")
_MARKS = regex.compile(r"[\pL\pM]*(?:[\s,./'()#،\u0f0b-\u0f0d፣-]{1,4}[\pL\pM]*)*")  # what may join a date's parts
_MOST_WORDS = 4  # in a month's name and a filler
_LEAST_FOREIGN = 5  # letters of a month's name in another language, for a date that has no year to bear it out
_AFTER_DAY = re.compile(rf"(?:(?:st|nd|rd|th|er)\b|日|{plain('일')})?")
_HOUR_MARKS = f"時|时|点|{plain('시')}"
_AFTER_HOUR = re.compile(
    rf"(?:(?:\s?(?::|h|{_HOUR_MARKS})\s?|(?P<loose>[. ]))(?P<minute>\d\d)(?::(?P<second>\d\d))?)?(?!\d)"
    rf"(?:\s?(?P<unit>(?P<period>[ap])\.?\s?m\b\.?|(?:h|uhr|o[' ]?clock)\b|{_HOUR_MARKS}))?"
)
_IN_DATE = re.compile(r"[./]\d|\.?\s\d{4}")
_DAY_FIRST_OR_SECOND = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4})")
_BETWEEN_DATE_AND_TIME = 24  # characters


class _Date(NamedTuple):
    month: int
    year: str  # its digits, if it has one
    span: Span


class _Side(NamedTuple):
    """The next two runs of digits on one side of a day, each with the gap before it."""

    gap: str
    number: str
    second_gap: str
    second: str


def moments_of(text: str) -> list[Moment]:
    """What a value of the answer means, if it is a date or a time."""
    found: list[Moment] = []
    if numeric := _DAY_FIRST_OR_SECOND.fullmatch(text):
        first, second, year = map(int, numeric.groups())
        for day, month in ((first, second), (second, first)):
            with contextlib.suppress(ValueError):
                found.append(datetime.date(year, month, day))
    with contextlib.suppress(ValueError):
        if twelve := re.fullmatch(r"(\d\d?):(\d\d) ?([ap])m", text.lower()):
            found.append(datetime.time(int(twelve[1]) % 12 + (12 if twelve[3] == "p" else 0), int(twelve[2])))
        elif re.match(r"\d\d?:\d\d", text):
            found.append(datetime.time.fromisoformat(text.upper().zfill(5)))
        elif re.match(r"\d{4}-\d\d-\d\d", text):
            found.append(datetime.datetime.fromisoformat(text.upper()))
    return found


class Moments:
    """Spans are in the plain text."""

    def __init__(self, text: Folded, languages: Languages, words: NumberWords) -> None:
        self._folded, self._text, self._languages, self._words = text, text.text, languages, words
        self._digits: defaultdict[str, list[Span]] = defaultdict(list)
        for found in re.finditer(r"\d+", self._text):
            self._digits[found[0]].append(found.span())
        self._dates_at = functools.cache(self._read_dates)

    def find(self, moment: Moment) -> tuple[list[Span], list[Span]]:
        """Where it is in full, and where it is without its year. A date alone does not give a time of day."""
        if isinstance(moment, datetime.time):
            return self._times(moment), []
        full, yearless = self._dates(moment)
        if isinstance(moment, datetime.datetime) and moment.time() != datetime.time():
            times = self._times(moment.time())
            return list(_joined(full, times)), list(_joined(yearless, times))
        return full, yearless

    def short_years(self, date: datetime.date) -> set[int]:
        """The years that the text gives in two digits, as in 25/06/18, with this day and month."""
        found = (each for day in self._numbered(date.day) for each in self._dates_at(day) if each.month == date.month)
        written = (each.year for each in found if len(each.year) == 2 and " " not in self._text[slice(*each.span)])
        return {datetime.datetime.strptime(each, "%y").year for each in written}

    def _numbered(self, number: int) -> list[Span]:
        return [span for digits in {f"{number}", f"{number:02}"} for span in self._digits.get(digits, ())]

    def _dates(self, date: datetime.date) -> tuple[list[Span], list[Span]]:
        days = self._numbered(date.day) + self._words.find(date.day, is_ordinal=True)
        found = [each for day in days for each in self._dates_at(day) if each.month == date.month]
        year = f"{date.year:04}"
        full = [each.span for each in found if each.year in (year, year[2:])]
        for digits in (f"{year}{date:%m%d}", f"{date:%d%m}{year}"):
            full += self._digits.get(digits, ())
        return sorted(set(full)), sorted({each.span for each in found if not each.year})

    def _read_dates(self, day: Span) -> list[_Date]:
        """Each date that has this day. It has no reading without a year if it plainly has one."""
        start, end = day
        after = _side(self._text[end : end + _REACH])
        before = _Side(*(each[::-1] for each in _side(self._text[max(0, start - _REACH) : start][::-1])))
        own = self._languages.at(self._folded.origin(start)) | {"en"}
        found = [
            _Date(month, year, (start - left, end + (right or _suffix_length(after.gap))))
            for month, year, left, right in _readings(before, after, own)
        ]
        has_year = any(
            len(each.year) == 4 or (each.year and " " not in self._text[slice(*each.span)]) for each in found
        )
        return [each for each in found if each.year or not has_year]

    def _times(self, time: datetime.time) -> list[Span]:
        twelve = time.hour % 12 or 12
        hours = {*self._numbered(time.hour), *self._numbered(twelve), *self._words.find(twelve)}
        found = [(start, end) for start, stop in hours if (end := self._end_of_time(start, stop, time))]
        if twelve == 12 and not time.minute:
            for name in map(plain, calendar().noon if time.hour else calendar().midnight):
                found += [(at, at + len(name)) for at in self._folded.occurrences(name) if len(name) > 3]
        return sorted(set(found))

    def _end_of_time(self, start: int, end: int, time: datetime.time) -> int | None:
        """`start` to `end` is the hour."""
        rest, before = _AFTER_HOUR.match(self._text, end), self._text[max(0, start - 2) : start]
        if not rest or not (rest["minute"] or rest["unit"]) or re.fullmatch(r"\d[:.,/]", before):
            return None
        if rest["loose"] and not rest["unit"] and (_IN_DATE.match(self._text, rest.end()) or before[-1:] == "-"):
            return None
        is_same = (int(rest["minute"] or 0), int(rest["second"] or time.second)) == (time.minute, time.second)
        return rest.end() if is_same and rest["period"] in (None, "a" if time.hour < 12 else "p") else None


def _side(text: str) -> _Side:
    found = _NEXT_TWO.match(text)
    assert found
    return _Side(*found.groups())


def _suffix_length(gap: str) -> int:
    found = _AFTER_DAY.match(gap)
    return found.end() if found else 0


def _readings(before: _Side, after: _Side, own: frozenset[str]) -> Iterator[tuple[int, str, int, int]]:
    """A month and a year, and how far the date reaches to the left and to the right of its day."""
    left, right = len(before.gap + before.number), len(after.gap + after.number)
    joined_before = before.number if _is_joint(before.gap) else ""
    joined_after = after.number if _is_joint(after.gap) else ""
    if 0 < len(joined_after) <= 2:
        if _is_year(after.second) and _is_joint(after.second_gap):
            yield int(joined_after), after.second, 0, len("".join(after))
        if after.gap in (".", "/"):
            yield int(joined_after), "", 0, right
    if 0 < len(joined_before) <= 2:
        if _is_year(before.second) and _is_joint(before.second_gap):
            yield int(joined_before), before.second, len("".join(before)), 0
        if _is_year(joined_after):
            yield int(joined_before), joined_after, left, right
        if before.gap == "/" or not before.gap.isascii():
            yield int(joined_before), "", left, 0
    if _is_year(after.number):
        yield from ((month, after.number, 0, right) for month in _months(after.gap, own, 0))
    if len(before.number) == 4:
        yield from ((month, before.number, left, 0) for month in _months(before.gap, own, 0))
    for word in list(_WORD.finditer(after.gap))[:_MOST_WORDS]:
        words = after.gap[: word.end()]
        if len(joined_before) == 4:
            yield from ((month, joined_before, left, len(words)) for month in _months(words, own, 0))
        yield from ((month, "", 0, len(words)) for month in _months(words, own, _LEAST_FOREIGN))
    for word in list(_WORD.finditer(before.gap))[-_MOST_WORDS:]:
        words = before.gap[word.start() :]
        if _is_year(joined_after):
            yield from ((month, joined_after, len(words), right) for month in _months(words, own, 0))
        yield from ((month, "", len(words), 0) for month in _months(words, own, _LEAST_FOREIGN))


def _is_year(digits: str) -> bool:
    return len(digits) in (2, 4)


@functools.lru_cache(maxsize=4096)
def _is_joint(gap: str) -> bool:
    """Whether this can stand between two numbers of a date."""
    return bool(_MARKS.fullmatch(gap)) and (not (words := letters(gap)) or words in calendar().fillers)


@functools.lru_cache(maxsize=4096)
def _months(text: str, own: frozenset[str], least_foreign: int) -> frozenset[int]:
    """The text's own languages have the say, since `listopad` is October in Croatian and November in Czech."""
    names = list(calendar().named(letters(text))) if _MARKS.fullmatch(text) and letters(text) else []
    longest = [each for each in names if each.length == max(name.length for name in names)]
    native = [each for each in longest if each.language in own]
    return frozenset(each.month for each in native or longest if native or each.length >= least_foreign)


def _joined(dates: list[Span], times: list[Span]) -> Iterator[Span]:
    """Each date with a time just after it or, failing that, just before."""
    for start, end in dates:
        place = bisect_left(times, (end,))
        if place < len(times) and times[place][0] - end <= _BETWEEN_DATE_AND_TIME:
            yield start, times[place][1]
        elif place and 0 <= start - times[place - 1][1] <= _BETWEEN_DATE_AND_TIME:
            yield times[place - 1][0], end
