"""Intersection and difference of two shapes. Members stay unexpanded terms, so recursion needs no special case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from grammars.automata.automaton import ANY_TEXT, TooLargeError
from grammars.grammar import Residual
from grammars.schema import scalars
from grammars.schema.budget import Budget, Languages
from grammars.schema.scalars import counts_outside, lower
from grammars.schema.tree import (
    ANY,
    ANY_ARRAY,
    ANY_OBJECT,
    NEVER,
    Array,
    Constants,
    Contains,
    Number,
    Object,
    Property,
    Region,
    Shape,
    String,
    Term,
    Terms,
    Witness,
)

AnyShape = TypeVar("AnyShape", bound=Shape)

_MAX_NEGATIONS = 3  # recursion under `oneOf` would otherwise nest complements without end
_MAX_WITNESSES = 5  # each doubles the states of its object


def marked(shape: AnyShape, *residual: Residual) -> AnyShape:
    return replace(shape, residual=shape.residual.union(residual))


class Algebra:
    def __init__(self, terms: Terms, languages: Languages, budget: Budget) -> None:
        self.terms = terms
        self.languages = languages
        self.budget = budget

    def meet(self, first: Shape, second: Shape) -> Sequence[Shape]:
        """The intersection: one shape, or none if it can be seen to be empty without expanding members."""
        if type(first) is not type(second):
            return ()
        self.budget.spend(2)
        match first, second:
            case String(), String():
                return scalars.meet_strings(first, second, self.languages)
            case Object(), Object():
                return self._meet_objects(first, second)
            case Number(), Number():
                self.budget.spend(4)
                return scalars.meet_numbers(first, second)
            case Array(), Array():
                return self._meet_arrays(first, second)
            case Constants(), Constants():
                return scalars.meet_constants(first, second)
        return ()

    def without(self, first: Shape, second: Shape, origin: Residual) -> Sequence[Shape]:
        """The values of `first` that are not in `second`, which has its type. May raise TooLargeError."""
        match first, second:
            case String(), String():
                return scalars.strings_without(first, second, origin, self.languages)
            case Number(), Number():
                return scalars.numbers_without(first, second, origin)
            case Constants(), Constants():
                return scalars.constants_without(first, second)
            case Array(), Array():
                return [met for way in self._complement_of_array(second, origin) for met in self.meet(first, way)]
            case Object(), Object():
                ways = self._complement_of_object(first, second, origin)
                return [met for way in ways for met in self.meet(first, way)]
        return [first]

    def _not(self, term: Term, origin: Residual) -> Term:
        if term.negations >= _MAX_NEGATIONS:
            raise TooLargeError
        return self.terms.none_of([term], origin)

    def _meet_arrays(self, first: Array, second: Array) -> list[Array]:
        length = max(len(first.prefix), len(second.prefix))
        self.budget.spend(length)
        items = [self.terms.all_of(first.item(index), second.item(index)) for index in range(length + 1)]
        low, high = max(first.low, second.low), lower(first.high, second.high)
        if NEVER in items:
            high = lower(high, items.index(NEVER))
        if high is not None and low > high:
            return []
        contains = tuple(dict.fromkeys(first.contains + second.contains))
        unique, residual = first.unique | second.unique, first.residual | second.residual
        return [Array(items[-1], tuple(items[:-1]), low, high, contains, unique, residual=residual)]

    def _complement_of_array(self, array: Array, origin: Residual) -> Iterator[Array]:
        if array.unique:
            yield replace(ANY_ARRAY, low=2, residual=frozenset({origin}))
        for low, high in counts_outside(array.low, array.high):
            yield replace(ANY_ARRAY, low=low, high=high)
        for index, item in enumerate(array.prefix):
            yield replace(ANY_ARRAY, prefix=(ANY,) * index + (self._not(item, origin),), low=index + 1)
        if array.rest is not ANY:
            yield replace(
                ANY_ARRAY, contains=(Contains(len(array.prefix), self._not(array.rest, origin), 1, None, origin),)
            )
        for demand in array.contains:
            for low, high in counts_outside(demand.low, demand.high):
                yield replace(ANY_ARRAY, contains=(demand._replace(low=low, high=high),))

    def _meet_objects(self, first: Object, second: Object) -> list[Object]:
        if first is ANY_OBJECT or second is ANY_OBJECT:
            return [second if first is ANY_OBJECT else first]
        self.budget.spend(4 + len(second.properties) + len(first.properties) // 4)
        # Where `second` says nothing of other keys, only the properties that it names can change.
        changed = second.named if second.regions == ANY_OBJECT.regions else first.named | second.named
        properties = dict(first.named)
        for name in {**second.named, **changed}:
            one, other = first.at(name), second.at(name)
            value, required = self.terms.all_of(one.value, other.value), one.required or other.required
            if required and value is NEVER:
                return []
            if other.declared and not one.declared:
                properties.pop(name, None)  # it takes its place in the order where it is first declared
            declared, wanted = one.declared or other.declared, one.wanted or other.wanted
            properties[name] = Property(name, value, required, declared, wanted)
        # If `first` declares only some of `second`'s keys, as a branch of a `oneOf` may, keep `second`'s order.
        if first.declared < second.declared:
            properties = {name: properties[name] for name in second.named | first.named}
        residual = first.residual | second.residual
        try:
            regions = tuple(self._shared_regions(first, second))
        except TooLargeError:
            regions, residual = first.regions, residual | {Residual("#", "patternProperties")}
        low, high = max(first.low, second.low), lower(first.high, second.high)
        witnesses = tuple(dict.fromkeys(first.witnesses + second.witnesses))
        declares, tags, origin = (
            first.declares or second.declares,
            first.tags | second.tags,
            first.origin | second.origin,
        )
        return [
            Object(regions, tuple(properties.values()), witnesses, low, high, declares, tags, origin, residual=residual)
        ]

    def _shared_regions(self, first: Object, second: Object) -> Iterator[Region]:
        for one in first.regions:
            for other in second.regions:
                value = self.terms.all_of(one.value, other.value)
                if value is not NEVER and not (keys := self.languages.both(one.keys, other.keys)).is_empty:
                    yield Region(keys, value, one.wanted or other.wanted)

    def _complement_of_object(self, first: Object, second: Object, origin: Residual) -> Iterator[Object]:
        for low, high in counts_outside(second.low, second.high):
            yield replace(ANY_OBJECT, low=low, high=high, origin=frozenset({origin}))
        for each in second.properties:
            own = first.at(each.name)
            # A required property fails by being wrong or absent; an optional one only by being there and wrong.
            if (each.required and not own.required) or each.value not in (ANY, own.value):
                broken = Property(each.name, self._not(each.value, origin), required=not each.required)
                yield Object(ANY_OBJECT.regions, (broken,))
        forbidden = ANY_TEXT
        for region in second.regions:
            forbidden = self.languages.both(forbidden, self.languages.outside(region.keys))
        for keys, value, _ in (*second.regions, Region(forbidden, NEVER)):
            if value is not ANY and not keys.is_empty:
                if len(first.witnesses) >= _MAX_WITNESSES:
                    raise TooLargeError
                yield replace(ANY_OBJECT, witnesses=(Witness(keys, frozenset(second.named), self._not(value, origin)),))
        for witness in second.witnesses:
            regions = (
                Region(witness.keys, self._not(witness.value, origin)),
                Region(self.languages.outside(witness.keys), ANY),
            )
            yield Object(regions, tuple(Property(name, ANY) for name in sorted(witness.excepted)))
