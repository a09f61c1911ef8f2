"""A place inside an object, and the members that can come next there."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from grammars.automata.rulebook import Rule
from grammars.schema.emit.context import Context
from grammars.schema.tree import ANY, NEVER, Object, Property, Region, Term, Witness

_MAX_FLOATING_REQUIRED = 3  # each doubles the states
_MAX_COUNTED_STATES = 4000


@dataclass(eq=False)
class Slot:
    """A key that has its place in the order, and those after it. Objects that end alike share their slots."""

    name: str
    value: Term
    required: bool
    following: "Slot | None"
    length: int
    required_count: int


@dataclass(eq=False)
class Floating:
    """The members that have no place in the order, and may come between any others."""

    properties: tuple[Property, ...]
    regions: tuple[Region, ...]
    named: frozenset[str]  # which the regions leave out


class Cursor(NamedTuple):
    slot: Slot | None
    floating: Floating | None
    owed: frozenset[str]  # the required floating keys that have not come yet
    witnesses: tuple[Witness, ...]
    low: int
    high: int | None

    @property
    def can_end(self) -> bool:
        return not (self.low or self.owed or self.witnesses or (self.slot and self.slot.required_count))


class Cursors:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._slots: dict[tuple[str, Term, bool, Slot | None], Slot] = {}
        self._floating: dict[tuple[object, ...], Floating] = {}

    def start(self, shape: Object, rule: Rule) -> Cursor:
        """The place before the first member. Counts that can't be kept are added to the rule's residual."""
        possible = [each for each in shape.properties if each.value is not NEVER or each.required]
        undeclared = [each for each in possible if not each.declared] if shape.regions else []
        if sum(each.required for each in undeclared) > _MAX_FLOATING_REQUIRED:
            undeclared = [each for each in undeclared if not each.required]
        floats = {each.name for each in undeclared}
        slot = None
        for each in reversed(
            [each for each in possible if each.declared] + [each for each in possible if not each.declared]
        ):
            if each.name not in floats:
                slot = self._slot(each, slot)
        key = (tuple(undeclared), shape.regions, frozenset(shape.named))
        floating = self._floating.setdefault(key, Floating(*key)) if shape.regions else None

        low, high = shape.low, shape.high
        if max(low, high or 0) * (len(possible) + 1) > _MAX_COUNTED_STATES and (
            floating or low or (high or 0) < len(possible)
        ):
            low, high = min(low, 1), None
            rule.residual |= shape.origin
        if floating and low > len(shape.required) + 1:  # a grammar can't see that a key it does not know is repeated
            rule.residual |= shape.origin
        owed = frozenset(each.name for each in undeclared if each.required)
        return _simplified(Cursor(slot, floating, owed, shape.witnesses, low, high))

    def _slot(self, member: Property, following: Slot | None) -> Slot:
        key = (member.name, member.value, member.required, following)
        if key not in self._slots:
            length, required = (following.length, following.required_count) if following else (0, 0)
            self._slots[key] = Slot(*key, length + 1, required + member.required)
        return self._slots[key]

    def skipping(self, cursor: Cursor) -> Cursor:
        assert cursor.slot
        return _simplified(Cursor(cursor.slot.following, *cursor[1:]))

    def taking(self, cursor: Cursor) -> Iterator[tuple[Term, Cursor]]:
        """The values that the next key in the order may have, and where each leads."""
        assert cursor.slot
        return self._named(Cursor(cursor.slot.following, *cursor[1:]), cursor.slot.name, cursor.slot.value)

    def floating_named(self, cursor: Cursor) -> Iterator[tuple[str, Term, Cursor]]:
        for each in cursor.floating.properties if cursor.floating else ():
            if each.name in cursor.owed or not each.required:
                for value, after in self._named(cursor._replace(owed=cursor.owed - {each.name}), each.name, each.value):
                    yield each.name, value, after

    def floating_others(self, cursor: Cursor) -> Iterator[tuple[Region, frozenset[str], Cursor]]:
        """A region's keys, less some names, and where such a member leads."""
        if not cursor.floating or cursor.high == 0:
            return
        terms, languages = self._context.algebra.terms, self._context.strings.key_languages
        for region in cursor.floating.regions:
            for size in range(len(cursor.witnesses) + 1):
                for met in itertools.combinations(cursor.witnesses, size):
                    keys, named = region.keys, cursor.floating.named
                    for witness in met:
                        keys, named = languages.both(keys, witness.keys), named | witness.excepted
                    value = terms.all_of(region.value, *(witness.value for witness in met))
                    if not keys.is_empty and value is not NEVER:
                        yield Region(keys, value), named, _after_member(cursor, met)

    def _named(self, cursor: Cursor, name: str, value: Term) -> Iterator[tuple[Term, Cursor]]:
        if cursor.high == 0:
            return
        if not cursor.witnesses:
            yield value, _after_member(cursor, ())
            return
        covering = [each for each in cursor.witnesses if each.covers(name)]
        certain = [each for each in covering if each.value in (ANY, value)]
        open_ = [each for each in covering if each not in certain]
        for size in range(len(open_) + 1):
            for met in itertools.combinations(open_, size):
                narrowed = self._context.algebra.terms.all_of(value, *(each.value for each in met))
                if not met or not self._context.emptiness.of_term(narrowed):
                    yield narrowed, _after_member(cursor, (*certain, *met))


def _after_member(cursor: Cursor, met: tuple[Witness, ...]) -> Cursor:
    slot, floating, owed, witnesses, low, high = cursor
    if not met and not low and high is None:
        return cursor
    witnesses = tuple(each for each in witnesses if each not in met)
    return _simplified(Cursor(slot, floating, owed, witnesses, max(low - 1, 0), high and high - 1))


def _simplified(cursor: Cursor) -> Cursor:
    """Without the counts that can no longer be broken, so that more places are equal."""
    if not cursor.low and cursor.high is None:
        return cursor
    length, required = (cursor.slot.length, cursor.slot.required_count) if cursor.slot else (0, 0)
    low = cursor.low if cursor.low > required + len(cursor.owed) else 0
    slack = cursor.high is not None and not cursor.floating and cursor.high >= length
    return cursor._replace(low=low, high=None if slack else cursor.high)
