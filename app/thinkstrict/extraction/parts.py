"""Splits a long text at natural breaks, into parts that overlap."""

import re
from collections.abc import Iterator

#: From the best place for a cut to the worst: a paragraph's end, a line's, a sentence's and a word's.
_BREAKS = [re.compile(each) for each in (r"\n[ \t]*\n\s*", r"\n", r"[.?!]\s+|[。？！]", r"\s+")]
_OVERLAP = 8  # at most this fraction of a part is read again by the next


def split(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each part. None has more than `size` characters."""
    start = 0
    while len(text) - start > size:
        end = (_breaks(text, start + 2 * size // 3, start + size) or [start + size])[-1]
        yield start, end
        earliest = end - size // _OVERLAP
        start = (_breaks(text, earliest, end - size // (2 * _OVERLAP)) or [earliest])[0]
    yield start, len(text)


def _breaks(text: str, start: int, end: int) -> list[int]:
    """The offsets after each break of the best kind in this stretch."""
    found = ([each.end() for each in kind.finditer(text, start, end)] for kind in _BREAKS)
    return next(filter(None, found), [])
