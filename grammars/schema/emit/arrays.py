"""Writes a union of arrays as one automaton over items, so that alternatives share the items they have in common."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from grammars.automata.decimals import Bound
from grammars.automata.rulebook import Rule
from grammars.schema.emit.context import Context, Symbols
from grammars.schema.emit.numbers import only_value
from grammars.schema.scalars import lower, meet_numbers
from grammars.schema.tree import NEVER, Array, Constants, Contains, Number, Shape, String, Term

_MAX_STATES = 1100  # for one array: enough for `uniqueItems` over ten values
_MAX_JOINT_STATES = 200
_MAX_CONTAINS = 4

# The rest of an array is itself an `Array` shape. Under `uniqueItems` the state also has the values used so far.
ArrayState = tuple[Array, frozenset[Term]]


class ArrayWriter:
    def __init__(self, context: Context, hint: str) -> None:
        self._context = context
        self._hint = hint
        self._tails: dict[frozenset[ArrayState], Rule] = {}
        self._values: dict[Term, list[Term] | None] = {}

    def fill(self, rule: Rule, shapes: list[Array]) -> None:
        states: list[ArrayState] = []
        for shape in shapes:
            shape = self._affordable(shape)
            rule.residual |= shape.residual
            if shape.high is None or shape.low <= shape.high:
                states.append((replace(shape, residual=frozenset()), frozenset()))
        opening = ("[", *self._context.layout.pad)
        if any(map(_can_end, states)):
            rule.options.append((*opening, "]"))
        rule.options += [(*opening, *item) for item in self._items(states)]

    def _affordable(self, shape: Array) -> Array:
        """The shape, with `uniqueItems` and `contains` left as residual where they would take too many states."""
        counted = max(shape.low, shape.high or 0, len(shape.prefix)) + 1
        counters = math.prod(max(each.low, each.high or 0) + 1 for each in shape.contains)
        if shape.contains and (len(shape.contains) > _MAX_CONTAINS or not self._can_pay(shape, counted * counters, 2)):
            shape = replace(shape, contains=(), residual=shape.residual.union(each.origin for each in shape.contains))
            counters = 1
        if not shape.unique or (shape.high is not None and shape.high < 2):
            return replace(shape, unique=frozenset())
        listed = [self._listed(item) for item in (*shape.prefix, shape.rest)]
        if all(values is not None for values in listed):
            count = len({value for values in listed for value in values or ()})
            high = lower(shape.high, count) or 0
            shape = replace(shape, high=high)
            subsets = sum(math.comb(count, size) for size in range(min(high, _MAX_STATES.bit_length())))
            if self._can_pay(shape, subsets * counters * max(count, 10) // 10, count // 2):
                return shape
        return replace(shape, unique=frozenset(), residual=shape.residual | shape.unique)

    def _can_pay(self, shape: Array, states: int, steps_a_state: int) -> bool:
        cost = 4 * states * min(steps_a_state, 10)
        return states <= _MAX_STATES and self._context.algebra.languages.afford(shape, cost)

    def _listed(self, term: Term) -> list[Term] | None:
        """Each value of the term as a term of its own, or None unless its values are a few scalars."""
        if term not in self._values:
            listed = [_each_value(shape) for shape in self._context.shapes(term)]
            values = [self._context.algebra.terms.of([value]) for each in listed for value in each or ()]
            self._values[term] = None if None in listed else list(dict.fromkeys(values))
        return self._values[term]

    def _items(self, states: list[ArrayState]) -> list[Symbols]:
        following: dict[Rule, dict[ArrayState, None]] = {}
        for state in states:
            for item, after in self._steps(state):
                self._context.algebra.budget.spend(1 if state[0].unique else 3)
                following.setdefault(self._context.value(item, f"{self._hint}-item"), {})[after] = None
        return [(item, self._tail(list(after))) for item, after in following.items()]

    def _steps(self, state: ArrayState) -> Iterator[tuple[Term, ArrayState]]:
        shape, taken = state
        if shape.high == 0:
            return
        terms = self._context.algebra.terms
        high = None if shape.high is None else shape.high - 1
        items = (
            [each for each in self._listed(shape.item(0)) or () if each not in taken]
            if shape.unique
            else [shape.item(0)]
        )
        for ways in itertools.product(*map(self._ways, shape.contains)):
            contains = tuple(after for _, after in ways if after.low or after.high is not None)
            after = Array(shape.rest, shape.prefix[1:], max(shape.low - 1, 0), high, contains, shape.unique)
            for item in items:
                if (narrowed := terms.all_of(item, *(demand for demand, _ in ways))) is not NEVER:
                    yield narrowed, (after, taken | {item} if shape.unique and high != 0 else frozenset())

    def _ways(self, demand: Contains) -> list[tuple[Term, Contains]]:
        """The next item may count towards this `contains` or not. For each case: the item's term, and what is left."""
        terms = self._context.algebra.terms
        if demand.start:
            return [(terms.all_of(), demand._replace(start=demand.start - 1))]
        # With no upper limit a match may go uncounted, which saves writing a complement.
        missed = terms.all_of() if demand.high is None else terms.none_of([demand.value], demand.origin)
        counted = demand._replace(low=max(demand.low - 1, 0), high=demand.high and demand.high - 1)
        return [(missed, demand)] if demand.high == 0 else [(demand.value, counted), (missed, demand)]

    def _tail(self, states: list[ArrayState]) -> Rule:
        """What follows an item, to the closing bracket."""
        key = frozenset(states)
        if key not in self._tails:
            rule = self._tails[key] = self._context.book.add(f"{self._hint}-rest", inline=True)
            self._context.unfilled.append(lambda: self._fill_tail(rule, states))
        return self._tails[key]

    def _fill_tail(self, rule: Rule, states: list[ArrayState]) -> None:
        book, layout = self._context.book, self._context.layout
        if len(states) > 1 and len(self._tails) > _MAX_JOINT_STATES:
            rule.options = [(self._tail([state]),) for state in states]
            return
        shape = states[0][0]
        if len(states) == 1 and not (shape.prefix or shape.contains or shape.unique) and shape.high != 0:
            if not shape.low:
                rule.options.append((*layout.pad, "]"))
            if shape.low or shape.high is not None:
                item = book.add(
                    f"{self._hint}-next", (*layout.comma, self._context.value(shape.rest, f"{self._hint}-item"))
                )
                rule.options.append(
                    (book.repeated(f"{self._hint}-more", item, shape.low or 1, shape.high), *layout.pad, "]")
                )
                return
        elif any(map(_can_end, states)):
            rule.options.append((*layout.pad, "]"))
        rule.options += [(*layout.comma, *item) for item in self._items(states)]


def _can_end(state: ArrayState) -> bool:
    return not state[0].low and not any(demand.low for demand in state[0].contains)


def _each_value(shape: Shape) -> list[Shape] | None:
    match shape:
        case _ if shape.residual:
            return None
        case String(words=frozenset(words)):
            return [String(frozenset({word})) for word in sorted(words)]
        case Constants(texts):
            return [Constants(frozenset({text})) for text in sorted(texts)]
        case Number() if (value := only_value(shape)) is not None:
            return [_point(value)]
        case Number(Bound(low), Bound(high), Fraction() as unit) if (high - low) / unit < 64:
            values = (_point(low + unit * index) for index in range(int((high - low) / unit) + 1))
            return [value for value in values if meet_numbers(shape, value)]
    return None


def _point(value: Fraction) -> Number:
    return Number(Bound(value), Bound(value), integer=value.denominator == 1)
