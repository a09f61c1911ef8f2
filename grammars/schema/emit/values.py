"""Gives each term a rule: the union of its shapes, with one option for each type where that is possible."""

from collections.abc import Callable, Sequence

from grammars.automata.gbnf import words_rule
from grammars.automata.rulebook import Rule, Rulebook
from grammars.schema.algebra import Algebra
from grammars.schema.emit.arrays import ArrayWriter
from grammars.schema.emit.context import Context, KeyOrders, Layout
from grammars.schema.emit.numbers import Numbers, only_value, spellings
from grammars.schema.emit.object_states import ObjectStates
from grammars.schema.emit.objects import ObjectWriter
from grammars.schema.emit.strings import Strings, quoted
from grammars.schema.emptiness import Emptiness
from grammars.schema.tree import (
    ANY,
    ANY_ARRAY,
    ANY_OBJECT,
    Array,
    Constants,
    Number,
    Object,
    Reference,
    Shape,
    String,
    Term,
)

_WELL_KNOWN: dict[tuple[Shape, ...], str] = {
    ANY.shapes: "value",
    (ANY_OBJECT,): "object",
    (ANY_ARRAY,): "array",
    (Constants(frozenset({"true", "false"})),): "boolean",
    (Constants(frozenset({"null"})),): "null",
    (Constants(),): "constant",
}


class Emitter:
    def __init__(
        self,
        algebra: Algebra,
        emptiness: Emptiness,
        shapes: Callable[[Term], Sequence[Shape]],
        *,
        flexible: bool,
        key_orders: KeyOrders | None,
    ) -> None:
        self._book = book = Rulebook()
        layout = Layout.flexible(book) if flexible else Layout()
        strings = Strings(book, algebra.languages)
        self._context = Context(book, layout, strings, algebra, emptiness, shapes, self._value, key_orders)
        self._numbers = Numbers(book, algebra.languages)
        self._object_states = ObjectStates(self._context)
        self._of_term: dict[Term, Rule] = {}
        self._of_shapes: dict[tuple[Shape, ...], Rule] = {}

    def emit(self, term: Term) -> Rule:
        """The term's rule, which has no options if no value can be written."""
        rule = self._value(term, "answer")
        for fill in self._context.unfilled:
            fill()
        self._context.unfilled.clear()
        self._book.drop_unfinishable()
        return rule

    def _value(self, term: Term, hint: str) -> Rule:
        if term not in self._of_term:
            if isinstance(term, Reference) and term.pointer != "#":
                hint = term.pointer.rpartition("/")[2]
            self._of_term[term] = self._union(tuple(self._context.shapes(term)), hint)
        return self._of_term[term]

    def _union(self, shapes: tuple[Shape, ...], hint: str) -> Rule:
        if (known := self._of_shapes.get(shapes)) is not None:
            return known
        hint = _WELL_KNOWN.get(shapes, hint)
        objects = tuple(shape for shape in shapes if isinstance(shape, Object))
        arrays = tuple(shape for shape in shapes if isinstance(shape, Array))
        context = self._context
        if shapes and len(objects) == len(shapes):
            rule = self._book.add(hint)
            context.unfilled.append(
                lambda: ObjectWriter(context, self._object_states, rule.name).fill(rule, list(objects))
            )
        elif shapes and len(arrays) == len(shapes):
            rule = self._book.add(hint)
            context.unfilled.append(lambda: ArrayWriter(context, rule.name).fill(rule, list(arrays)))
        else:
            parts = [self._union(group, hint) for group in (objects, arrays) if group]
            scalars = [shape for shape in shapes if not isinstance(shape, Object | Array)]
            parts += self._scalars(scalars, hint)
            residual = frozenset(each for shape in scalars for each in shape.residual)
            if len(parts) == 1 and not residual:
                rule = parts[0]
            else:
                rule = self._book.add(hint, *((part,) for part in dict.fromkeys(parts)))
                rule.residual = residual
        self._of_shapes[shapes] = rule
        return rule

    def _scalars(self, shapes: list[Shape], hint: str) -> list[Rule]:
        rules: list[Rule] = []
        texts: list[str] = []
        for shape in shapes:
            match shape:
                case Constants():
                    texts += shape.texts
                case String(words=None):
                    rules.append(self._context.strings.value(shape, hint))
                case String(words=words):
                    texts += map(quoted, words or ())
                case Number() if (value := only_value(shape)) is not None:
                    texts += spellings(value, shape.integer)
                case Number():
                    rules.append(self._numbers.value(shape, hint))
        if texts:
            key = (Constants(frozenset(texts)),)  # once written as JSON, listed values of any type are constants
            if key not in self._of_shapes:
                self._of_shapes[key] = words_rule(self._book, _WELL_KNOWN.get(key, hint), texts)
            rules.append(self._of_shapes[key])
        return rules
