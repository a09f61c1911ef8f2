"""Rewrites left recursion as repetition, and refuses recursion with no base case."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from grammars.gbnf import facts
from grammars.gbnf.rules import Body, Repeat, Rules, item_of, names_in

# Cycles that share rules can multiply as they are rewritten. Past these limits rewriting stops, and a later check
# refuses the left recursion that remains.
_CYCLES_OF_A_RULE = 16
_ALTERNATIVES = 500


def refuse_endless(rules: Rules) -> None:
    endless = rules.bodies.keys() - facts.ending(rules)
    if not endless:
        return
    # A rule may be endless only because it uses one that is, so follow them to a rule on the cycle itself.
    name = next(name for name in rules.bodies if name in endless)
    visited = set()
    while name not in visited:
        visited.add(name)
        name = next(inner for inner in names_in(rules.bodies[name][0]) if inner in endless)
    raise rules.refusal(name, "never ends, since every alternative recurses; add one that does not")


def remove_left_recursion(rules: Rules) -> None:
    """Removes direct and indirect left recursion. Recursion after an optional part, as in `a ::= b? a`, stays."""
    for name in list(rules.bodies):
        _loop(rules, name)
    rewritten: Counter[str] = Counter()
    while cycle := _cycle_of_heads(rules):
        name = cycle[0]
        rewritten[rules.owners[name]] += 1
        if rewritten[rules.owners[name]] > _CYCLES_OF_A_RULE:
            return
        for inner in [*cycle[1:], name]:
            rules.bodies[name] = _exposed(rules, name, inner)
            if len(rules.bodies[name]) > _ALTERNATIVES:
                return
        _loop(rules, name)


def _cycle_of_heads(rules: Rules) -> list[str]:
    """A left-recursive cycle, in which each rule starts with the next. It begins at the earliest defined rule."""
    graph = {name: names_in(each[0] for each in body if each) for name, body in rules.bodies.items()}
    rules.spend(sum(len(body) + 20 for body in rules.bodies.values()), "root")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1][:0:-1]
        first = min(range(len(cycle)), key=lambda at: rules.offsets.get(cycle[at], len(rules.source)))
        return cycle[first:] + cycle[:first]
    return []


def _exposed(rules: Rules, name: str, inner: str) -> Body:
    """The body of `name`, with a leading `inner` inlined. A leading `name` itself is only unrolled from a repeat."""
    body = rules.bodies[name]
    for kind in (Repeat, str) if inner != name else (Repeat,):
        body = [
            result
            for each in body
            for result in (
                rules.unfolded(name, each) if each and type(each[0]) is kind and item_of(each[0]) == inner else [each]
            )
        ]
    return body


def _loop(rules: Rules, name: str) -> None:
    """`a ::= a tail | base` becomes `a ::= base tail*`."""
    body = rules.bodies[name]
    if not any(each[:1] == (name,) for each in body):
        return
    base = rules.reserve(name)
    # A trailing `a` becomes `base`, as the loop already matches its tails. So `sum ::= sum "+" sum` loses its ambiguity
    # too.
    body = [(*each[:-1], base) if each[-1:] == (name,) else each for each in body if each != (name,)]
    rules.bodies[base] = [each for each in body if each[:1] != (name,)]
    tails = [each[1:] for each in body if each[:1] == (name,)]
    rules.bodies[name] = [(base, Repeat(rules.group(name, tails), 0, None)) if tails else (base,)]
