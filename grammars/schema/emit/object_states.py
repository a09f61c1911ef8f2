"""The states of a partly written object, and the members that can come next in each."""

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
    """A linked list of the keys that have a fixed order. Objects that end with the same keys share that tail."""

    name: str
    value: Term
    required: bool
    following: "Slot | None"
    length: int
    required_count: int


@dataclass(eq=False)
class Floating:
    """The members that have no fixed position, and may come between any others."""

    properties: tuple[Property, ...]
    regions: tuple[Region, ...]
    named: frozenset[str]  # the property names, which the regions exclude


class ObjectState(NamedTuple):
    """What remains to be written of an object. `low` and `high` bound the number of members still to come."""

    slot: Slot | None
    floating: Floating | None
    owed: frozenset[str]  # the required floating keys that have not come yet
    witnesses: tuple[Witness, ...]
    low: int
    high: int | None

    @property
    def can_end(self) -> bool:
        return not (self.low or self.owed or self.witnesses or (self.slot and self.slot.required_count))


def in_declared_order(shape: Object) -> list[Property]:
    """The keys that an object may have by name."""
    possible = [each for each in shape.properties if each.value is not NEVER or each.required]
    return sorted(possible, key=lambda each: not each.declared)


def skips_keys(shape: Object) -> bool:
    """Whether a model that follows the declared order can pass a key by, and then has no way to write it."""
    return any(not each.required and (each.declared or not shape.regions) for each in in_declared_order(shape)[:-1])


class ObjectStates:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._slots: dict[tuple[str, Term, bool, Slot | None], Slot] = {}
        self._floating: dict[tuple[object, ...], Floating] = {}

    def starts(self, shape: Object, rule: Rule) -> Iterator[ObjectState]:
        """The states before the first member: one for the declared order, and one for each order of a prefill."""
        possible = in_declared_order(shape)
        yield self._start(shape, rule, possible)
        named = {each.name: each for each in possible}
        for order in self._context.key_orders or ():
            if shape.regions or named.keys() >= set(order):
                first = {name: named[name] for name in order if name in named}
                yield self._start(shape, rule, list((first | named).values()))

    def _start(self, shape: Object, rule: Rule, possible: list[Property]) -> ObjectState:
        """A `minProperties` or `maxProperties` that the states can't enforce becomes residual."""
        free = [each for each in possible if not each.declared] if shape.regions else []
        if sum(each.required for each in free) > _MAX_FLOATING_REQUIRED:
            free = [each for each in free if not each.required]
        floats = {each.name for each in free}
        if self._context.key_orders is not None and skips_keys(shape):
            floats |= {each.name for each in possible if not each.required}
        slot = None
        for each in reversed(possible):
            if each.name not in floats:
                slot = self._slot(each, slot)
        key = (tuple(each for each in shape.properties if each.name in floats), shape.regions, frozenset(shape.named))
        floating = self._floating.setdefault(key, Floating(*key)) if shape.regions or floats else None

        low, high = shape.low, shape.high
        if max(low, high or 0) * (len(possible) + 1) > _MAX_COUNTED_STATES and (
            floating or low or (high or 0) < len(possible)
        ):
            low, high = min(low, 1), None
            rule.residual |= shape.origin
        if shape.regions and low > len(shape.required) + 1:  # a grammar can't stop an undeclared key from repeating
            rule.residual |= shape.origin
        owed = frozenset(each.name for each in free if each.required)
        return _simplified(ObjectState(slot, floating, owed, shape.witnesses, low, high))

    def _slot(self, member: Property, following: Slot | None) -> Slot:
        key = (member.name, member.value, member.required, following)
        if key not in self._slots:
            length, required = (following.length, following.required_count) if following else (0, 0)
            self._slots[key] = Slot(*key, length + 1, required + member.required)
        return self._slots[key]

    def skipping(self, state: ObjectState) -> ObjectState:
        assert state.slot
        return _simplified(ObjectState(state.slot.following, *state[1:]))

    def taking(self, state: ObjectState) -> Iterator[tuple[Term, ObjectState]]:
        """The values that the next key in the order may have, and where each leads."""
        assert state.slot
        return self._named(ObjectState(state.slot.following, *state[1:]), state.slot.name, state.slot.value)

    def floating_named(self, state: ObjectState) -> Iterator[tuple[str, Term, ObjectState]]:
        for each in state.floating.properties if state.floating else ():
            if each.name in state.owed or not each.required:
                for value, after in self._named(state._replace(owed=state.owed - {each.name}), each.name, each.value):
                    yield each.name, value, after

    def floating_others(self, state: ObjectState) -> Iterator[tuple[Region, frozenset[str], ObjectState]]:
        """For each kind of unnamed member that may come next: its region, the names to exclude, and the next state."""
        if not state.floating or state.high == 0:
            return
        terms, languages = self._context.algebra.terms, self._context.strings.key_languages
        for region in state.floating.regions:
            for size in range(len(state.witnesses) + 1):
                for met in itertools.combinations(state.witnesses, size):
                    keys, named = region.keys, state.floating.named
                    for witness in met:
                        keys, named = languages.both(keys, witness.keys), named | witness.excepted
                    value = terms.all_of(region.value, *(witness.value for witness in met))
                    if not keys.is_empty and value is not NEVER:
                        yield Region(keys, value), named, _after_member(state, met)

    def _named(self, state: ObjectState, name: str, value: Term) -> Iterator[tuple[Term, ObjectState]]:
        if state.high == 0:
            return
        if not state.witnesses:
            yield value, _after_member(state, ())
            return
        covering = [each for each in state.witnesses if each.covers(name)]
        certain = [each for each in covering if each.value in (ANY, value)]
        open_ = [each for each in covering if each not in certain]
        for size in range(len(open_) + 1):
            for met in itertools.combinations(open_, size):
                narrowed = self._context.algebra.terms.all_of(value, *(each.value for each in met))
                if not met or not self._context.emptiness.of_term(narrowed):
                    yield narrowed, _after_member(state, (*certain, *met))


def _after_member(state: ObjectState, met: tuple[Witness, ...]) -> ObjectState:
    slot, floating, owed, witnesses, low, high = state
    if not met and not low and high is None:
        return state
    witnesses = tuple(each for each in witnesses if each not in met)
    return _simplified(ObjectState(slot, floating, owed, witnesses, max(low - 1, 0), high and high - 1))


def _simplified(state: ObjectState) -> ObjectState:
    """Drops the bounds that can no longer be violated, so that more states are equal."""
    if not state.low and state.high is None:
        return state
    length, required = (state.slot.length, state.slot.required_count) if state.slot else (0, 0)
    low = state.low if state.low > required + len(state.owed) else 0
    slack = state.high is not None and not state.floating and state.high >= length
    return state._replace(low=low, high=None if slack else state.high)
