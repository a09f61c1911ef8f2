"""Finds the items of a list that two parts both gave, as they stand in the text that both have: their seam."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from thinkstrict.extraction.nodes import Node


class Repeats(NamedTuple):
    twins: dict[Node, Node]  # from the later part's item to the earlier one's
    is_sure: bool = True


def repeats(before: list[Node], after: list[Node], seam: Callable[[], list[Node] | None]) -> Repeats:
    """Evidence tells, where a value is in only one item. Of several equal items it can't tell which is which.

    Then `seam` is called, which has the model list the items of the seam alone. It gives None if that fails.
    """
    twins = _by_evidence(_own_evidence(before), _own_evidence(after))
    taken = set(twins.values())
    free = [each for each in before if each not in taken]
    if not any(_is_alike(one, other) for other in after if other not in twins for one in free):
        return Repeats(twins)
    if (shared := seam()) is None:
        return Repeats(twins, is_sure=False)
    last, first = _found(reversed(shared), reversed(before)), _found(shared, after)
    counted = {first[each]: last[each] for each in shared if each in first and each in last}
    taken = set(counted.values())
    twins = counted | {later: each for later, each in twins.items() if later not in counted and each not in taken}
    evident = _by_evidence(*({each: _offsets(each.scalars.values()) for each in items} for items in (before, after)))
    return Repeats(twins, is_sure=len(twins) >= max(len(shared), len(evident)))


def _found(wanted: Iterable[Node], items: Iterable[Node]) -> dict[Node, Node]:
    """For each that is wanted, the first item like it that is still free."""
    free, found = list(items), {}
    for each in wanted:
        if item := next((item for item in free if _is_alike(each, item)), None):
            found[each] = item
            free.remove(item)
    return found


def _is_alike(one: Node, other: Node) -> bool:
    """An item that a cut runs through lacks some of its values."""
    both = one.scalars.keys() & other.scalars.keys()
    return all(one.scalars[each].key == other.scalars[each].key for each in both) if both else one.key == other.key


def _own_evidence(items: list[Node]) -> dict[Node, set[int]]:
    """That of the values which no other item has."""
    counts = Counter((pointer, each.key) for item in items for pointer, each in item.scalars.items())
    return {
        item: _offsets(each for pointer, each in item.scalars.items() if counts[pointer, each.key] == 1)
        for item in items
    }


def _offsets(scalars: Iterable[Node]) -> set[int]:
    found = (each.field and each.field.evidence for each in scalars)
    return {at for each in found if each for at in range(each.start, each.end)}


def _by_evidence(before: dict[Node, set[int]], after: dict[Node, set[int]]) -> dict[Node, Node]:
    """Pairs the items that have mostly the same evidence."""
    owners = {at: item for item, offsets in before.items() for at in offsets}
    twins: dict[Node, Node] = {}
    for item, offsets in after.items():
        for twin, count in Counter(owners[at] for at in offsets if at in owners).most_common(1):
            if 2 * count > min(len(offsets), len(before[twin])) and twin not in twins.values():
                twins[item] = twin
    return twins
