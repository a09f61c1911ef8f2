"""Static analysis of rules: which are reachable, which terminate, which are nullable, and how they begin.

A name with no body stands for some text that is not empty.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from grammars.gbnf.rules import Alternative, Body, Repeat, Rules, Symbol, item_of, names_in


def drop_unused(rules: Rules, start: str = "root") -> None:
    used = {start}
    waiting = [start]
    while waiting:
        found = {name for alternative in rules.bodies.get(waiting.pop(), ()) for name in names_in(alternative)}
        waiting += found - used
        used |= found
    rules.bodies = {name: body for name, body in rules.bodies.items() if name in used}


def ending(rules: Rules) -> set[str]:
    """The rules that terminate, and so match at least one text."""
    return _derived((name, names_in(_required(alternative))) for name, alternative in _alternatives(rules))


def nullable(rules: Rules) -> set[str]:
    """The rules that match the empty text."""
    return _derived(
        (name, names_in(_required(alternative)))
        for name, alternative in _alternatives(rules)
        if all(isinstance(item_of(symbol), str) for symbol in _required(alternative))
    )


def writing(rules: Rules) -> set[str]:
    """The rules that match a text that is not empty, given that all rules terminate."""
    return _derived(
        (name, [item] if isinstance(item, str) and item in rules.bodies else [])
        for name, alternative in _alternatives(rules)
        for item in set(map(item_of, alternative))
    )


def may_be_empty(symbol: Symbol, empty: set[str]) -> bool:
    return (isinstance(symbol, Repeat) and symbol.low == 0) or item_of(symbol) in empty


def leading(alternative: Alternative, empty: set[str]) -> Iterator[Symbol]:
    """The symbols that the matcher reaches before it has read a character."""
    for symbol in alternative:
        yield symbol
        if not may_be_empty(symbol, empty):
            return


def shared_length(body: Body) -> int:
    """The length, in symbols, of these alternatives' common prefix."""
    for at, symbols in enumerate(zip(*body, strict=False)):
        if symbols.count(symbols[0]) < len(symbols):
            return at
    return min(map(len, body))


def leaves_first(rules: Rules, empty: set[str]) -> list[str]:
    """Sorts the rules so that each comes after those that it may begin with. Refuses left recursion."""
    graph = {
        name: [inner for alternative in body for inner in names_in(leading(alternative, empty))]
        for name, body in rules.bodies.items()
    }
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in graph]
    except CycleError as error:
        cycle = error.args[1][::-1]
        others = dict.fromkeys(rules.owners[name] for name in cycle if rules.owners[name] != rules.owners[cycle[0]])
        way = "".join(f" through `{name[:80]}`" for name in list(others)[:1])
        cause = f"can come back to itself{way} before it has matched a character (left recursion)"
        raise rules.refusal(cycle[0], f"{cause}; make it start with some text, and repeat with `*`") from None


def _alternatives(rules: Rules) -> Iterator[tuple[str, Alternative]]:
    return ((name, alternative) for name, body in rules.bodies.items() for alternative in body)


def _required(alternative: Alternative) -> Iterator[Symbol]:
    return (symbol for symbol in alternative if not isinstance(symbol, Repeat) or symbol.low)


def _derived(clauses: Iterable[tuple[str, list[str]]]) -> set[str]:
    """The least fixed point of Horn clauses (name, needs): a name is in the set once all that it needs is."""
    waiting: defaultdict[str, list[tuple[str, set[str]]]] = defaultdict(list)
    ready = []
    for name, needs in clauses:
        missing = set(needs)
        for need in missing:
            waiting[need].append((name, missing))
        if not missing:
            ready.append(name)
    found = set()
    while ready:
        found.add(done := ready.pop())
        for name, missing in waiting.pop(done, ()):
            missing.remove(done)
            if not missing:
                ready.append(name)
    return found
