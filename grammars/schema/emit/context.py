"""What the writers of arrays and objects share: the layout, and a way to ask for a member's rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from grammars.automata.rulebook import Phrase, Rule, Rulebook, Symbol
from grammars.schema.algebra import Algebra
from grammars.schema.emit.strings import Strings
from grammars.schema.emptiness import Emptiness
from grammars.schema.tree import Shape, Term

KeyOrders = tuple[tuple[str, ...], ...]
Symbols = tuple[Symbol, ...]

_MOST_WHITESPACE = 64


@dataclass(frozen=True)
class Layout:
    """The whitespace. `pad` goes inside brackets. Two gaps are never adjacent, as the matcher would try every split."""

    pad: Symbols = ()
    comma: Symbols = (", ",)
    colon: Symbols = (": ",)

    @classmethod
    def flexible(cls, book: Rulebook) -> "Layout":
        gap = book.add("ws", (Phrase(rf"[ \t\r\n]{{0,{_MOST_WHITESPACE}}}"),))
        return cls((gap,), (gap, ",", gap), (gap, ":", gap))


@dataclass(frozen=True)
class Context:
    book: Rulebook
    layout: Layout
    strings: Strings
    algebra: Algebra
    emptiness: Emptiness
    shapes: Callable[[Term], Sequence[Shape]]
    value: Callable[[Term, str], Rule]
    key_orders: KeyOrders | None  # None keeps every key in the declared order
    #: Rules are named first and filled later, so neither recursion nor depth in a schema deepens the call stack.
    unfilled: list[Callable[[], None]] = field(default_factory=list)
