"""Rewrites repeats that hang or slow the matcher: nullable `(a?)*`, nested `(a+)+` and adjacent `a* a*`."""

from grammars.gbnf import facts
from grammars.gbnf.rules import Alternative, Body, Item, Repeat, Rules, Symbol, item_of, repeated


def remove_empty_rounds(rules: Rules) -> None:
    """For a nullable `x`, `x{m,n}` becomes `y{0,n}`, where `y` is `x` without the empty text."""
    _EmptyRounds(rules).remove()


class _EmptyRounds:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._empty = facts.nullable(rules)
        self._writing = facts.writing(rules)
        self._non_empty_rules: dict[str, str] = {}
        self._unwritten: list[str] = []

    def remove(self) -> None:
        bodies = self._rules.bodies
        for name, body in bodies.items():
            bodies[name] = [tuple(new for symbol in each for new in self._repaired(symbol)) for each in body]
        while self._unwritten:
            name = self._unwritten.pop()
            bodies[self._non_empty_rules[name]] = [
                twin for each in bodies[name] for twin in self._never_empty(name, each)
            ]

    def _repaired(self, symbol: Symbol) -> Alternative:
        if not isinstance(symbol, Repeat) or symbol.item not in self._empty:
            return (symbol,)
        if symbol.item not in self._writing:
            return ()
        return (symbol.item,) if symbol.high == 1 else (Repeat(self._non_empty(symbol.item), 0, symbol.high),)

    def _non_empty(self, item: Item) -> Item:
        if not isinstance(item, str) or item not in self._empty:
            return item
        if item not in self._non_empty_rules:
            self._non_empty_rules[item] = self._rules.reserve(item)
            self._unwritten.append(item)
        return self._non_empty_rules[item]

    def _never_empty(self, name: str, alternative: Alternative) -> Body:
        """One alternative for each symbol that can be the first to match a character."""
        if not all(facts.may_be_empty(symbol, self._empty) for symbol in alternative):
            return [alternative]
        self._rules.spend(len(alternative) ** 2, name)
        return [
            repeated(self._non_empty(item), 1, symbol.high if isinstance(symbol, Repeat) else 1) + alternative[at + 1 :]
            for at, symbol in enumerate(alternative)
            if (item := item_of(symbol)) not in self._empty or item in self._writing
        ]


def merge_repeats(rules: Rules) -> None:
    """Merges nested or adjacent repeats of one item. Otherwise the matcher tries every way to split the text."""
    for name, body in rules.bodies.items():
        rules.bodies[name] = [_merged(rules, name, alternative) for alternative in body]


def _merged(rules: Rules, name: str, alternative: Alternative) -> Alternative:
    symbols: list[Symbol] = []
    for symbol in alternative:
        if isinstance(symbol, Repeat):
            while whole := _unnested(rules, symbol):
                rules.spend(10 + whole.low.bit_length() + (whole.high or 0).bit_length(), name)
                symbol = whole
            if symbols and isinstance(last := symbols[-1], Repeat) and last.item == symbol.item:
                symbols.pop()
                symbol = Repeat(last.item, last.low + symbol.low, last.high and symbol.high and last.high + symbol.high)
        symbols.append(symbol)
    return tuple(symbols)


def _unnested(rules: Rules, outer: Repeat) -> Repeat | None:
    match rules.bodies.get(outer.item) if isinstance(outer.item, str) else None:
        case [(Repeat() as inner,)]:
            # The possible totals must have no gap: `(a{2}){1,2}` is not `a{2,4}`. The widest gap would follow the
            # lowest outer count, so only that one is checked.
            reach = inner.high and inner.high * outer.low if outer.low else 0
            if outer.low == outer.high or reach is None or inner.low * (outer.low + 1) <= reach + 1:
                return Repeat(inner.item, inner.low * outer.low, inner.high and outer.high and inner.high * outer.high)
    return None


def rotate_repeats(rules: Rules) -> None:
    """`(item ",")* item` becomes `item ("," item)*`, in which the matcher need not guess which item is the last."""
    for name, body in list(rules.bodies.items()):
        rules.bodies[name] = [_rotated(rules, name, alternative) for alternative in body]


def _rotated(rules: Rules, name: str, alternative: Alternative) -> Alternative:
    symbols = list(alternative)
    for at, symbol in enumerate(symbols):
        if isinstance(symbol, Repeat) and isinstance(symbol.item, str) and len(rules.bodies[symbol.item]) == 1:
            one = rules.bodies[symbol.item][0]
            rules.spend(len(one), name)
            size = facts.shared_length([one, tuple(symbols[at + 1 : at + 1 + len(one)])])
            if 0 < size < len(one):
                turned = Repeat(rules.group(name, [one[size:] + one[:size]]), symbol.low, symbol.high)
                symbols[at : at + 1 + size] = [*one[:size], turned]
    return tuple(symbols)
