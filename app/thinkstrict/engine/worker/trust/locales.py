"""Patterns for the local spellings of one number, date or time, from Unicode's CLDR. They match `plain` text.

Spelling out the one value that is sought takes milliseconds. Parsing everything in a long source would take seconds.
"""

import contextlib
import datetime
import functools
import re
from collections.abc import Iterable
from decimal import Decimal

from babel import Locale
from babel.numbers import format_decimal, get_decimal_symbol
from unicode_rbnf import FormatPurpose, RbnfEngine

from thinkstrict.engine.worker.trust.folding import plain

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru", "uk", "tr", "el", "ar", "hi", "ja", "zh", "ko")
#: One locale for each way of grouping digits, and its numbering system.
_GROUPINGS = (("en", "latn"), ("de", "latn"), ("fr", "latn"), ("de_CH", "latn"), ("en_IN", "latn"), ("ar", "arab"))
_MOST_DIGITS = 30
_MOST_IN_WORDS = 10**9
_ALONE = r"(?<!\d)(?<!\d[.,])(?:{})(?![.,]?\d)"  # not a part of a longer number
_GAP = r"(?:[\s,./年月년월-]{1,4}|\.?\s(?:of|de|del)\s|(?<=\d)(?=\D)|(?<=\D)(?=\d))"


def patterns(value: Decimal | str) -> list[str]:
    """The fullest spellings first. A string is taken for an ISO date or time, or for a number, if it is one."""
    if isinstance(value, Decimal):
        return _number(value)
    if re.fullmatch(r"-?\d+(\.\d+)?", value):
        return _number(Decimal(value))
    with contextlib.suppress(ValueError):
        if re.match(r"\d\d:\d\d", value):
            return _time(datetime.time.fromisoformat(value))
        if re.match(r"\d{4}-\d\d-\d\d", value):
            moment = datetime.datetime.fromisoformat(value)
            days, times = _date(moment), _time(moment.time()) if moment.time() != datetime.time() else []
            return [*(rf"{day}\D{{1,12}}{time}" for day in days for time in times[:1]), *days]
    return []


def _number(value: Decimal) -> list[str]:
    value = abs(value)  # a minus may as well be brackets, or a word such as "refund"
    if max(value.adjusted(), -int(value.as_tuple().exponent)) > _MOST_DIGITS:
        return []
    fraction = f"{value:f}".partition(".")[2].rstrip("0")
    forms = []
    for locale, system in _GROUPINGS:
        grouped = plain(format_decimal(int(value), locale=locale, numbering_system=system))
        whole = "|".join([str(int(value)), re.sub("['’]", "['’]", re.escape(grouped))])
        point = re.escape(get_decimal_symbol(locale, numbering_system=system))
        # After a whole number, three zeros would be thousands.
        forms.append(f"0*(?:{whole})" + (f"{point}{fraction}0*" if fraction else f"(?:{point}00?)?"))
    forms += [rf"\.{fraction}0*"] * (0 < value < 1)
    in_words = [] if fraction or value > _MOST_IN_WORDS else [_any_of(_words(int(value), FormatPurpose.CARDINAL))]
    return [_ALONE.format("|".join(dict.fromkeys(forms))), *in_words]


def _date(date: datetime.date) -> list[str]:
    day = rf"(?:0?{date.day}(?:st|nd|rd|th|er|[o日일])?|{_any_of(_words(date.day, FormatPurpose.ORDINAL))})"
    name = _any_of(_month_names(date.month))
    month, year = f"(?:0?{date.month}|{name})", f"(?:{date.year}|'?{date.year % 100:02})"
    whole = [(day, month, year), (month, day, year), (year, month, day)]
    in_full = [*map(_GAP.join, whole), f"{date:%Y%m%d}", f"{date:%d%m%Y}"]
    yearless = [day + _GAP + name, rf"{name}{_GAP}(?:the\s)?{day}", rf"{date.month}[月월]\s?{day}"]
    yearless += [rf"0?{date.day}[./]0?{date.month}", rf"0?{date.month}/0?{date.day}"]
    another_year = r"(?![./-]\d|,?\s\d{4})"
    return [rf"(?<!\d)(?:{'|'.join(in_full)})(?!\d)", rf"(?<![\d./])(?:{'|'.join(yearless)})(?!\d){another_year}"]


def _time(time: datetime.time) -> list[str]:
    twelve = time.hour % 12 or 12
    period, other = (r"\s?a\.?m\.?", r"\s?p\.?m") if time.hour < 12 else (r"\s?p\.?m\.?", r"\s?a\.?m")
    hours = _any_of([f"{time.hour}", f"{time.hour:02}", f"{twelve}", f"{twelve:02}"])
    hours_in_words = _any_of(_words(twelve, FormatPurpose.CARDINAL))
    minutes = rf"\s?[:.h時时시\s]\s?{time.minute:02}(?::{time.second:02})?"
    forms = [f"{hours}{minutes}(?:{period})?"]
    if not time.minute:
        forms += [rf"(?:{hours}|{hours_in_words})(?:{period}|\s?(?:h|uhr|o['’ ]?clock|[時时点시]))"]
        names = (
            Locale(each).day_periods["format"]["wide"].get("noon" if time.hour else "midnight") for each in LANGUAGES
        )
        forms += [_any_of(filter(None, names))] if twelve == 12 else []
    return [rf"(?<![\d:])(?:{'|'.join(forms)})(?!\d|{other})"]


@functools.cache
def _month_names(month: int) -> frozenset[str]:
    tables = (Locale(each).months for each in LANGUAGES)
    names = (
        each[use][width][month]
        for each in tables
        for use in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
    )
    return frozenset(name.rstrip(".") for name in names if not name[0].isdigit())


@functools.cache
def _engine(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)


@functools.lru_cache(maxsize=1024)
def _words(number: int, purpose: FormatPurpose) -> frozenset[str]:
    """Some languages have no ordinals in CLDR. A word of one or two ASCII letters would be found in any text."""
    words: set[str] = set()
    for language in LANGUAGES:
        with contextlib.suppress(ValueError):
            words.update(_engine(language).format_number(number, purpose).text_by_ruleset.values())
    return frozenset(each for each in words if len(each) > 2 or not plain(each).isascii())


def _any_of(texts: Iterable[str]) -> str:
    """The longest first, and with a space and a hyphen taken as the same."""
    ordered = sorted(set(map(plain, texts)), key=lambda each: (-len(each), each))
    return "(?:" + "|".join(r"[\s-]".join(map(re.escape, re.split(r"[\s-]", each))) for each in ordered) + ")"
