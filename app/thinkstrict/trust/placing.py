"""Chooses, of all the passages that say a value, the one that it was most likely read from."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from thinkstrict.trust.finding import Finder, Passage
from thinkstrict.trust.folding import plain
from thinkstrict.trust.rows import Rows
from thinkstrict.trust.sources import Sources
from thinkstrict.trust.values import Value

_BEFORE, _AFTER = 48, 16  # characters around a value in which its label is sought
_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Placement(NamedTuple):
    passages: dict[Value, Passage]
    shared: set[Value]  # those that have no passage of their own
    taken: Mapping[int, Value]  # by the offset of each character


@functools.lru_cache(maxsize=1024)
def words_of(key: str) -> tuple[str, ...]:
    """In the singular, as far as English shows that."""
    return tuple(each.removesuffix("s") or each for each in _WORD.findall(plain(_CAMEL_HUMP.sub(" ", key))))


def label_of(sources: Sources, passage: Passage, key: str | int | None) -> tuple[int, int]:
    """How many of a key's words are just before a passage or just after it, and the nearest one's distance, negated.

    A label is on the value's own line, or else on the line above one that the value begins.
    """
    if not isinstance(key, str):
        return 0, 0
    before = sources.text[max(0, passage.start - _BEFORE) : passage.start].rstrip().rpartition("\n")[2]
    after = sources.text[passage.end : passage.end + _AFTER].partition("\n")[0]
    following = words_of(after)[:1] if after.lstrip()[:1].isalpha() else ()
    near = words_of(before)[::-1]
    distances = [near.index(word) if word in near else 1 for word in words_of(key) if word in near or word in following]
    return len(distances), -min(distances, default=0)


def place(roots: list[Value], finder: Finder) -> Placement:
    """The turn that is being answered comes first. Values with few passages choose first, and guide the others."""
    sources, items = finder.sources, _items(roots)
    scalars = [each for root in roots for each in root.walk() if each.members is None and not each.is_absent]
    found = {each: finder.find(each.scalar, is_code=each.is_code) for each in scalars}
    taken: dict[int, Value] = {}
    placement, rows = Placement({}, set(), taken), Rows(sources)
    ranked: dict[tuple[int, str | None], list[Passage]] = {}

    def by_label(value: Value) -> list[Passage]:
        key = value.step if isinstance(value.step, str) else None
        if (id(found[value]), key) not in ranked:
            order = sorted(found[value], key=lambda each: each.is_loose)
            order.sort(key=lambda each: label_of(sources, each, key), reverse=True)
            order.sort(key=lambda each: sources.turns_ago(each.start))
            ranked[id(found[value]), key] = order
        return ranked[id(found[value]), key]

    for value in sorted(filter(found.get, scalars), key=lambda each: (not each.is_quote, len(found[each]))):
        item = items.get(value)
        if not (options := rows.options(item, value, found[value]) if item and item in rows else by_label(value)):
            continue
        turn = sources.turns_ago(options[0].start)
        of_turn = (each for each in options if sources.turns_ago(each.start) == turn)
        passage = next((each for each in of_turn if taken.keys().isdisjoint(range(each.start, each.end))), options[0])
        placement.passages[value] = passage
        if rivals := {taken[at] for at in range(passage.start, passage.end) if at in taken}:
            placement.shared.update({value, *rivals})
        taken |= dict.fromkeys(range(passage.start, passage.end), value)
        if item:
            rows.add(item, value, passage)
    return placement


def _items(roots: list[Value]) -> dict[Value, Value]:
    """For each value inside an object of a list, the innermost such object."""
    objects = (each for root in roots for each in root.walk() if isinstance(each.step, int) and each.members)
    return {value: item for item in objects for value in item.walk()}
