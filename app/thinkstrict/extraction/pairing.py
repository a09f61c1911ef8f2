"""Tells which item of one list is which of another, after items were corrected, added, removed or sorted."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

Left = TypeVar("Left")
Right = TypeVar("Right")


def paired(left: Sequence[Left], right: Sequence[Right], likeness: Callable[[Left, Right], float]) -> dict[int, int]:
    """Indices of `left` to those of `right`. Equal items, whose likeness is 1, pair first and in their order."""
    pairs: dict[int, int] = {}
    free, start = list(range(len(right))), 0
    for index, item in enumerate(left):
        for place in itertools.chain(range(start, len(free)), range(start)):
            if likeness(item, right[free[place]]) == 1:
                pairs[index], start = free.pop(place), place
                break
    rest = itertools.product([index for index in range(len(left)) if index not in pairs], free)
    unpaired = set(free)
    for share, _, one, other in sorted((-likeness(left[i], right[j]), abs(i - j), i, j) for i, j in rest):
        if share and one not in pairs and other in unpaired:
            pairs[one] = other
            unpaired.remove(other)
    return dict(sorted(pairs.items()))


def shared(one: Mapping[Any, Any], other: Mapping[Any, Any]) -> float:
    """The share of two items' cells that are equal, of those that either has."""
    keys = [key for key in one.keys() | other.keys() if one.get(key) is not None or other.get(key) is not None]
    return sum(one.get(key) == other.get(key) for key in keys) / len(keys) if keys else 1
