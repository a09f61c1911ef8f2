"""Gives a date the year that the sources write in two digits. For 25/06/18 a model tends to write a recent year."""

import datetime
from collections.abc import Sequence

from thinkstrict.trust.finding import Finder
from thinkstrict.trust.moments import moments_of
from thinkstrict.trust.values import Value


def with_their_years(text: bytes, values: Sequence[Value], finder: Finder) -> tuple[bytes, dict[str, str]]:
    """The new text, and by pointer what each changed value was.

    A date changes only if the sources lack it, and have its day and month in one such date that no other value has.
    """
    edited, changed = bytearray(text), {}
    given = {each.scalar for each in values}
    for value in values:
        if not (value.hold.kind == "other" and isinstance(old := value.scalar, str) and old[4:5] == "-"):
            continue
        dates = [each for each in moments_of(old) if isinstance(each, datetime.date)]
        years = finder.short_years(dates[0]) if dates and not finder.find(old) else set()
        is_plain = text.startswith(old[:4].encode(), value.start + 1)
        if len(years) == 1 and is_plain and (new := f"{years.pop()}{old[4:]}") not in given:
            edited[value.start + 1 : value.start + 5], changed[value.pointer] = new[:4].encode(), old
    return bytes(edited), changed
