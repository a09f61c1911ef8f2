"""The second pass: turns a term into a union of shapes (disjunctive normal form), by set algebra.

Intersections are distributed over unions first. Conditions and complements wait until all else about a shape is known,
since most of them then turn out not to affect it. If the shapes would become too many, the keyword that multiplies them
is left out and marked as residual.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from grammars.automata.automaton import ANY_TEXT, TooLargeError
from grammars.grammar import Residual
from grammars.schema import tree
from grammars.schema.algebra import Algebra, marked
from grammars.schema.emptiness import Emptiness
from grammars.schema.tree import ANY, ANY_OBJECT, Array, Conditional, NoneOf, Object, Region, Shape, String, Term


class Branch(NamedTuple):
    """A shape, and the terms that are still to be applied to it."""

    shape: Shape
    later: tuple[Conditional | NoneOf, ...] = ()


class Normaliser:
    def __init__(self, algebra: Algebra, limit: int, emptiness: Emptiness | None = None) -> None:
        """`limit` is the most pieces that a shape may be split into. With no `emptiness`, members are not expanded."""
        self._algebra = algebra
        self._limit = limit
        self._emptiness = emptiness
        self._branches: dict[Term, list[Branch]] = {}
        self._shapes: dict[Term, list[Shape]] = {}

    def shapes(self, term: Term) -> list[Shape]:
        if term not in self._shapes:
            found = [shape for branch in self.branches(term) for shape in self.settled(branch)]
            self._shapes[term] = list(dict.fromkeys(found)) if len(found) > 1 else found
        return self._shapes[term]

    def branches(self, term: Term) -> list[Branch]:
        if term not in self._branches:
            self._branches[term] = self._expanded(term)
        return self._branches[term]

    def settled(self, branch: Branch) -> list[Shape]:
        shapes = [branch.shape]
        for term in sorted(branch.later, key=lambda term: isinstance(term, NoneOf)):
            if self._algebra.budget.exhausted:
                shapes = [marked(shape, term.origin) for shape in shapes]
            elif isinstance(term, Conditional):
                shapes = self._within_limit(shapes, (self._decided(shape, term) for shape in shapes), term.origin)
            else:
                shapes = self._outside(shapes, term.parts, term.origin)
        return shapes

    def is_empty(self, shape: Shape) -> bool:
        return self._emptiness is not None and self._emptiness.of_shape(shape)

    def _expanded(self, term: Term) -> list[Branch]:
        match term:
            case tree.OneOfShapes(shapes):
                return [Branch(shape) for shape in shapes]
            case tree.Reference():
                return self.branches(term.target())
            case tree.AnyOf(parts):
                found = [branch for part in parts for branch in self.branches(part)]
                self._algebra.budget.spend(len(found))
                return list(dict.fromkeys(found))
            case tree.AllOf(parts):
                branches = self.branches(parts[0])
                for part in parts[1:]:
                    branches = self._product(branches, part)
                return branches
            case tree.KeysIn():
                return [Branch(self._keyed(term) if shape is ANY_OBJECT else shape) for shape in ANY.shapes]
        assert isinstance(term, Conditional | NoneOf)
        return [Branch(shape, (term,)) for shape in ANY.shapes]

    def _product(self, branches: list[Branch], term: Term) -> list[Branch]:
        if isinstance(term, Conditional | NoneOf):
            return [Branch(shape, (*later, term)) for shape, later in branches]
        others = self.branches(term)
        found: list[Branch] = []
        room = len(branches) + len(others) + (0 if self._algebra.budget.exhausted else self._limit)
        for shape, later in branches:
            for other, other_later in others:
                for met in self._algebra.meet(shape, other):
                    if not self.is_empty(met):
                        found.append(Branch(met, tuple(dict.fromkeys(later + other_later))))
            if len(found) > room:
                return [Branch(marked(shape, _origin_of(term)), later) for shape, later in branches]
        return found

    def _inside(self, shape: Shape, term: Term) -> list[Shape]:
        return [each for branch in self._product([Branch(shape)], term) for each in self.settled(branch)]

    def _decided(self, shape: Shape, term: Conditional) -> list[Shape]:
        holds = self._inside(shape, term.condition)
        if not holds:
            return self._inside(shape, term.otherwise)
        fails = self._outside([shape], [term.condition], term.origin)
        sides = [([shape] if not fails else holds, term.then), (fails, term.otherwise)]
        return [each for shapes, demand in sides for side in shapes for each in self._inside(side, demand)]

    def _outside(self, shapes: list[Shape], terms: Iterable[Term], origin: Residual) -> list[Shape]:
        for term in terms:
            if self._algebra.budget.exhausted:
                return [marked(shape, origin) for shape in shapes]
            self._algebra.budget.spend(1)
            for other in self.shapes(term):
                if shapes and type(other) is type(shapes[0]):
                    pieces = (self._without(shape, other, origin) for shape in shapes)
                    shapes = self._within_limit(shapes, pieces, origin)
        return shapes

    def _without(self, shape: Shape, other: Shape, origin: Residual) -> Sequence[Shape]:
        if self._emptiness.of_both(shape, other) if self._emptiness else not self._algebra.meet(shape, other):
            return [shape]
        if other.residual or (self._algebra.budget.exhausted and isinstance(shape, Object | Array)):
            return [marked(shape, origin)]
        try:
            return [piece for piece in self._algebra.without(shape, other, origin) if not self.is_empty(piece)]
        except TooLargeError:
            return [marked(shape, origin)]

    def _within_limit(self, shapes: list[Shape], splits: Iterable[Sequence[Shape]], origin: Residual) -> list[Shape]:
        """The pieces of every shape. If objects or arrays would pass the limit, the unsplit shapes, marked residual."""
        limit = 1 if self._algebra.budget.exhausted else self._limit
        found: list[Shape] = []
        for index, (shape, pieces) in enumerate(zip(shapes, splits, strict=True)):
            crowded = len(pieces) > 1 and len(found) + len(pieces) + len(shapes) - index - 1 > limit
            if crowded and isinstance(shape, Object | Array):
                return [marked(shape, origin) for shape in shapes]
            found += pieces
        return list(dict.fromkeys(found)) if len(found) > 1 else found

    def _keyed(self, term: tree.KeysIn) -> Object:
        languages = self._algebra.languages
        names = [shape for shape in self.shapes(term.names) if isinstance(shape, String)]
        residual = frozenset({term.origin} if any(shape.residual for shape in names) else ())
        try:
            barred = ANY_TEXT
            for shape in names:
                language = shape.language if shape.words is None else languages.of_words(shape.words)
                barred = languages.both(
                    barred, languages.outside(languages.with_lengths(language, shape.low, shape.high))
                )
            keys = languages.outside(barred)
        except TooLargeError:
            return marked(ANY_OBJECT, term.origin)
        return replace(ANY_OBJECT, regions=() if keys.is_empty else (Region(keys, ANY),), residual=residual)


def _origin_of(term: Term) -> Residual:
    if isinstance(term, tree.AnyOf):
        return term.origin
    return Residual(term.pointer if isinstance(term, tree.Reference) else "#", "allOf")
