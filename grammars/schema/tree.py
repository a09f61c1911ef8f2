"""The small tree that every schema becomes. A term is a set expression, and a shape describes values of one type."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from grammars.automata.automaton import ANY_TEXT, Automaton
from grammars.automata.decimals import Bound
from grammars.grammar import Residual


class Term:
    """A set of JSON values. `Terms` interns them, so they compare and hash by identity."""

    negations = 0  # how deeply complements are nested in it


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Values of one type. With a `residual` it is a superset, and validation enforces those keywords afterwards.

    Some shapes have an `origin`: the keywords behind their limits, which become residual if those cost too much.
    """

    residual: frozenset[Residual] = frozenset()


@dataclass(frozen=True)
class Constants(Shape):
    texts: frozenset[str] = frozenset({"null", "true", "false"})


@dataclass(frozen=True)
class Number(Shape):
    low: Bound | None = None
    high: Bound | None = None
    unit: Fraction | None = None  # it is a multiple of this
    avoided: frozenset[Fraction] = frozenset()  # and of none of these
    integer: bool = False  # written without a point; `unit` is then whole
    origin: frozenset[Residual] = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class String(Shape):
    words: frozenset[str] | None = None  # if given, exactly these, and the other fields are at their defaults
    language: Automaton = ANY_TEXT
    low: int = 0
    high: int | None = None
    origin: frozenset[Residual] = field(default=frozenset(), compare=False)


class Contains(NamedTuple):
    """Of the items from index `start` on, `low` to `high` are in `value`."""

    start: int
    value: Term
    low: int
    high: int | None
    origin: Residual


@dataclass(frozen=True)
class Array(Shape):
    rest: Term
    prefix: tuple[Term, ...] = ()
    low: int = 0
    high: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: frozenset[Residual] = frozenset()

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Property(NamedTuple):
    name: str
    value: Term  # includes the schemas of any `patternProperties` that match the name
    required: bool = False
    declared: bool = False  # listed under `properties`, which gives it a place in the order
    wanted: bool = False  # the schema asks for this key, and does not merely restrict it (as under `not`)


class Region(NamedTuple):
    """The keys that `keys` accepts, other than named properties, and their value: `patternProperties`, for example."""

    keys: Automaton
    value: Term
    wanted: bool = False


class Witness(NamedTuple):
    """A demand that some key of `keys`, other than those `excepted`, has a value in `value`.

    It arises from negation: `not: {additionalProperties: false}` needs at least one other key.
    """

    keys: Automaton
    excepted: frozenset[str]
    value: Term

    def covers(self, name: str) -> bool:
        return name not in self.excepted and self.keys.accepts(name)


@dataclass(frozen=True)
class Object(Shape):
    regions: tuple[Region, ...]  # disjoint; a key that is in none and is not a property is forbidden
    properties: tuple[Property, ...] = ()
    witnesses: tuple[Witness, ...] = ()
    low: int = 0
    high: int | None = None
    declares: bool = False  # has `properties`, even an empty one
    tags: frozenset[str] = frozenset()  # named by a `discriminator`
    origin: frozenset[Residual] = field(default=frozenset(), compare=False)

    @functools.cached_property
    def named(self) -> dict[str, Property]:
        return {each.name: each for each in self.properties}

    @functools.cached_property
    def declared(self) -> frozenset[str]:
        return frozenset([each.name for each in self.properties if each.declared])

    @functools.cached_property
    def required(self) -> tuple[Property, ...]:
        return tuple(each for each in self.properties if each.required)

    def at(self, name: str) -> Property:
        if found := self.named.get(name):
            return found
        for region in self.regions:
            if region.keys is ANY_TEXT or region.keys.accepts(name):
                return Property(name, region.value, wanted=region.wanted)
        return Property(name, NEVER)


@dataclass(eq=False)
class OneOfShapes(Term):
    shapes: tuple[Shape, ...]


@dataclass(eq=False)
class AllOf(Term):
    parts: tuple[Term, ...]


@dataclass(eq=False)
class AnyOf(Term):
    parts: tuple[Term, ...]
    origin: Residual


@dataclass(eq=False)
class NoneOf(Term):
    parts: tuple[Term, ...]
    origin: Residual


@dataclass(eq=False)
class Conditional(Term):
    condition: Term
    then: Term
    otherwise: Term
    origin: Residual


@dataclass(eq=False)
class KeysIn(Term):
    """`propertyNames`: an object's keys must all be in `names`. Values of other types pass."""

    names: Term
    origin: Residual


@dataclass(eq=False)
class Reference(Term):
    pointer: str
    target: Callable[[], Term]


NEVER = OneOfShapes(())
ANY = OneOfShapes(())
ANY_ARRAY = Array(ANY)
ANY_OBJECT = Object((Region(ANY_TEXT, ANY),))
ANY.shapes = (ANY_OBJECT, ANY_ARRAY, String(), Number(), Constants())


class Terms:
    """Builds one compilation's terms, simplified and interned."""

    def __init__(self) -> None:
        self._shapes: dict[tuple[Shape, ...], Term] = {(): NEVER, ANY.shapes: ANY}
        self._combined: dict[tuple[type, tuple[Term, ...]], Term] = {}

    def of(self, shapes: Iterable[Shape]) -> Term:
        listed = tuple(shapes)
        return self._shapes.setdefault(listed, OneOfShapes(listed))

    def all_of(self, *terms: Term) -> Term:
        parts: dict[Term, None] = {}
        for term in terms:
            if isinstance(term, AllOf):
                parts.update(dict.fromkeys(term.parts))
            elif term is not ANY:
                parts[term] = None
        if len(parts) < 2:
            return next(iter(parts), ANY)
        if NEVER in parts or any(other in parts for part in parts if isinstance(part, NoneOf) for other in part.parts):
            return NEVER
        return self._once(AllOf(tuple(parts)))

    def any_of(self, terms: Iterable[Term], origin: Residual) -> Term:
        parts = tuple(dict.fromkeys(term for term in terms if term is not NEVER))
        if len(parts) < 2:
            return next(iter(parts), NEVER)
        return ANY if ANY in parts else self._once(AnyOf(parts, origin))

    def none_of(self, terms: Iterable[Term], origin: Residual) -> Term:
        parts = tuple([term for term in terms if term is not NEVER])
        if not parts or ANY in parts:
            return NEVER if parts else ANY
        if len(parts) == 1 and isinstance(parts[0], NoneOf):
            return self.any_of(parts[0].parts, origin)
        return self._once(NoneOf(parts, origin))

    def _once(self, term: AllOf | AnyOf | NoneOf) -> Term:
        term.negations = max([part.negations for part in term.parts]) + isinstance(term, NoneOf)
        return self._combined.setdefault((type(term), term.parts), term)
