"""Proves that a term or a shape holds no value. A False means only that no proof was found."""

from collections.abc import Callable, Sequence

from grammars.automata.automaton import TooLargeError
from grammars.schema.algebra import Algebra
from grammars.schema.tree import ANY, NEVER, Array, Contains, Object, Shape, Term, Witness

_MAX_DEPTH = 8


class Emptiness:
    def __init__(self, algebra: Algebra, shapes_of: Callable[[Term], Sequence[Shape]]) -> None:
        """`shapes_of` may over-approximate, and must not itself ask about emptiness."""
        self._algebra = algebra
        self._shapes_of = shapes_of
        self._known: dict[Term, bool] = {ANY: False, NEVER: True}
        self._depth = 0

    def of_term(self, *parts: Term) -> bool:
        """Whether no value is in all the parts."""
        term = self._algebra.terms.all_of(*parts)
        if term not in self._known:
            if self._depth == _MAX_DEPTH:
                return False
            self._known[term] = False  # the provisional answer, if a recursive schema comes back to this term
            self._depth += 1
            self._known[term] = all(map(self.of_shape, self._shapes_of(term)))
            self._depth -= 1
        return self._known[term]

    def of_shape(self, shape: Shape) -> bool:
        if isinstance(shape, Object):
            return self._of_object(shape)
        if isinstance(shape, Array):
            needed = (shape.item(index) for index in range(min(shape.low, len(shape.prefix) + 1)))
            return any(map(self.of_term, needed)) or any(self._lacks(shape, each) for each in shape.contains)
        return False

    def of_both(self, first: Shape, second: Shape) -> bool:
        if isinstance(first, Object) and isinstance(second, Object):
            # A required key with disjoint values, such as a union's tag, decides most pairs without an intersection.
            for one, other in ((first, second), (second, first)):
                for each in one.required:
                    self._algebra.budget.spend(1)
                    if self.of_term(each.value, other.at(each.name).value):
                        return True
        return all(map(self.of_shape, self._algebra.meet(first, second)))

    def _of_object(self, shape: Object) -> bool:
        self._algebra.budget.spend(len(shape.required) // 2)
        if shape.high is not None and max(shape.low, len(shape.required)) > shape.high:
            return True
        if shape.low and not shape.regions and sum(each.value is not NEVER for each in shape.properties) < shape.low:
            return True
        return any(self.of_term(each.value) for each in shape.required) or any(
            self._has_no(shape, witness) for witness in shape.witnesses
        )

    def _lacks(self, shape: Array, demand: Contains) -> bool:
        if not demand.low:
            return False
        if shape.high is not None and demand.start + demand.low > shape.high:
            return True
        return all(self.of_term(item, demand.value) for item in (*shape.prefix[demand.start :], shape.rest))

    def _has_no(self, shape: Object, witness: Witness) -> bool:
        self._algebra.budget.spend(len(shape.properties))
        values = [each.value for each in shape.properties if witness.covers(each.name)]
        try:
            both = self._algebra.languages.both
            values += [region.value for region in shape.regions if not both(region.keys, witness.keys).is_empty]
        except TooLargeError:
            return False
        return all(self.of_term(value, witness.value) for value in values)
