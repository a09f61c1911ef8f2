"""Sets of characters, as sorted, disjoint, inclusive ranges of code points."""

import functools
from bisect import bisect_left
from collections.abc import Iterable, Sequence

Chars = tuple[tuple[int, int], ...]

LAST = 0x10FFFF

#: Surrogates are left out: UTF-8 can't encode them.
EVERY: Chars = ((0, 0xD7FF), (0xE000, LAST))
DIGIT: Chars = ((0x30, 0x39),)
WORD: Chars = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))


def merged(ranges: Iterable[tuple[int, int]]) -> Chars:
    result: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        else:
            result.append((low, high))
    return tuple(result)


def encodable(ranges: Iterable[tuple[int, int]]) -> Chars:
    """Like `merged`, but without the surrogates. A range that ends before it starts is empty."""
    clipped = ((max(low, floor), min(high, top)) for low, high in ranges for floor, top in EVERY)
    return merged((low, high) for low, high in clipped if low <= high)


@functools.lru_cache(maxsize=1024)
def chars_of(text: str) -> Chars:
    return merged((ord(char), ord(char)) for char in text)


@functools.lru_cache(maxsize=2048)
def either(first: Chars, second: Chars) -> Chars:
    return merged(first + second)


@functools.lru_cache(maxsize=2048)
def both(first: Chars, second: Chars) -> Chars:
    result = []
    i = j = 0
    while i < len(first) and j < len(second):
        low, high = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if low <= high:
            result.append((low, high))
        if first[i][1] < second[j][1]:
            i += 1
        else:
            j += 1
    return tuple(result)


@functools.lru_cache(maxsize=32)  # a small cache, since a class in a user's grammar can be very large
def all_but(chars: Chars) -> Chars:
    starts = [0, *(high + 1 for _, high in chars)]
    ends = [*(low - 1 for low, _ in chars), LAST]
    return encodable(zip(starts, ends, strict=True))


def holds(chars: Chars, code: int) -> bool:
    begun = bisect_left(chars, (code + 1,))
    return begun > 0 and code <= chars[begun - 1][1]


def partition(sets: Sequence[Chars]) -> tuple[list[Chars], list[int]]:
    """The coarsest equivalence classes of characters that no set splits, and each set as a bit mask over them."""
    flips: dict[int, int] = {}
    for index, chars in enumerate(sets):
        for low, high in chars:
            flips[low] = flips.get(low, 0) ^ (1 << index)
            flips[high + 1] = flips.get(high + 1, 0) ^ (1 << index)
    classes: dict[int, list[tuple[int, int]]] = {}
    members = start = 0
    for point in sorted(flips):
        if members:
            classes.setdefault(members, []).append((start, point - 1))
        members ^= flips[point]
        start = point
    masks = [0] * len(sets)
    for number, members in enumerate(classes):
        while members:
            index = members.bit_length() - 1
            masks[index] |= 1 << number
            members ^= 1 << index
    return [tuple(ranges) for ranges in classes.values()], masks
