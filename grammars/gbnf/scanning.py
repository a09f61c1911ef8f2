"""Rules for free text up to a stop string: an Aho-Corasick automaton, with a rule for each state."""

from collections.abc import Mapping

from grammars.chars import all_but, merged
from grammars.gbnf.rules import Alternative, Body, Rules


def scan(
    rules: Rules, start: str, stops: Mapping[str, Alternative | None], *, may_end: bool, longest: int | None = None
) -> None:
    """Defines `start` as any text up to and including the first of `stops`, and then the symbols that the stop maps to.

    A stop that maps to None is forbidden. With `may_end` the text may also end before any stop. `longest` limits its
    length in characters.
    """
    moves, found = _automaton(rules, stops)
    names = {(0, longest): start}
    waiting = list(names)

    def rule_for(state: int, room: int | None) -> str:
        key = (state, room and room - 1)
        if key not in names:
            names[key] = rules.reserve(start)
            waiting.append(key)
        return names[key]

    while waiting:
        state, room = waiting.pop()
        rules.spend(50 * (1 + len(moves[state])), start)
        body: Body = [()] if may_end else []
        if room != 0:
            for code, target in moves[state].items():
                stop = found[target]
                if (after := (rule_for(target, room),) if stop is None else stops[stop]) is not None:
                    body.append((code, *after))
            others = all_but(merged((code, code) for code in (0, *moves[state])))
            body.append((others, rule_for(0, room)))
        rules.bodies[names[state, room]] = body


def _automaton(rules: Rules, stops: Mapping[str, object]) -> tuple[list[dict[int, int]], list[str | None]]:
    """For each state, its transitions to states other than the root, and the longest stop that ends there."""
    children: list[dict[int, int]] = [{}]
    found: list[str | None] = [None]
    for stop in stops:
        rules.spend(50 * len(stop), "root")
        state = 0
        for code in map(ord, stop):
            state = children[state].setdefault(code, len(children))
            if state == len(children):
                children.append({})
                found.append(None)
        found[state] = stop
    moves = list(children)
    by_depth = [(child, 0) for child in children[0].values()]  # each with its failure link
    for state, suffix in by_depth:
        rules.spend(len(moves[suffix]), "root")
        moves[state] = moves[suffix] | children[state]
        found[state] = found[state] or found[suffix]
        by_depth += [(child, moves[suffix].get(code, 0)) for code, child in children[state].items()]
    return moves, found
