"""The words of a date in all of CLDR's languages, as `letters`: the months, and what stands between its parts."""

import functools
import pickle
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from babel import localedata

from thinkstrict.trust.folding import letters

_FIELD = re.compile(r"%\(\w+\)s")
_ORDINALS = ("", "st", "nd", "rd", "th", "er", "e", "o")
_LINKS = ("", "of", "the", "dayof", "de", "del")
_COMMON_ERA = 1


class Name(NamedTuple):
    month: int
    language: str
    length: int


class Calendar(NamedTuple):
    months: dict[str, set[Name]]
    fillers: frozenset[str]  # such as `de` in "17 de agosto", and the empty one
    noon: frozenset[str]  # as they are written
    midnight: frozenset[str]

    def named(self, words: str) -> Iterator[Name]:
        """The months that these letters name, with at most a filler on each side."""
        starts = (start for start in range(len(words)) if words[:start] in self.fillers)
        ends = [end for end in range(1, len(words) + 1) if words[end:] in self.fillers]
        return (name for start in starts for end in ends for name in self.months.get(words[start:end], ()))


@functools.cache
def calendar() -> Calendar:
    months: defaultdict[str, set[Name]] = defaultdict(set)
    fillers = {ordinal + link for ordinal in _ORDINALS for link in _LINKS}
    noon, midnight = set[str](), set[str]()
    months["sept"].add(Name(9, "en", 4))
    for locale in localedata.locale_identifiers():
        # Babel's own loader would keep all of every locale in memory.
        data = pickle.loads(Path(localedata.resolve_locale_filename(locale)).read_bytes())
        patterns = (getattr(each, "format", "") for each in _own(data.get("date_formats")).values())
        literals = {"", *(letters(each) for pattern in patterns for each in _FIELD.split(pattern))}
        fillers |= literals
        for month, name in _month_names(data):
            if len(parts := re.split(r"\d+", letters(name))) > 1:  # such as `8月` and `tháng 8`
                fillers.update(each for literal in literals for each in (literal + parts[0], parts[-1] + literal))
            else:
                months[parts[0]].add(Name(month, locale.partition("_")[0], len(parts[0])))
        fillers.add(letters(_own(_own(data.get("eras")).get("abbreviated")).get(_COMMON_ERA, "")))
        periods = _own(_own(_own(data.get("day_periods")).get("format")).get("wide"))
        noon.add(periods.get("noon", ""))
        midnight.add(periods.get("midnight", ""))
    return Calendar(dict(months), frozenset(fillers), frozenset(noon - {""}), frozenset(midnight - {""}))


def _month_names(data: dict[str, Any]) -> Iterator[tuple[int, str]]:
    for use in _own(data.get("months")).values():
        for width in ("wide", "abbreviated"):
            yield from _own(_own(use).get(width)).items()


def _own(table: object) -> dict[Any, Any]:
    """A locale may lack a table, or have an alias for another in its place."""
    return table if isinstance(table, dict) else {}
