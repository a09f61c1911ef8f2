"""Keeps a grammar within what llama.cpp can load.

llama.cpp's check for left recursion walks every path from a rule to a first character, without memoising, and gives up
at 256 rules deep. It also expands a counted repeat such as `x{500}` into that many rules.
"""

from dataclasses import dataclass

from grammars.gbnf import facts
from grammars.gbnf.rules import Alternative, Body, Repeat, Rules, Symbol, item_of

_FLATTEN_DEPTH = 100
_FLATTEN_PATHS = 20_000
_MAX_DEPTH = 240
_MAX_STEPS = 200_000_000
_MAX_COPIES = 500_000


@dataclass(frozen=True)
class _Walk:
    """The cost of llama.cpp's check for left recursion, from one rule."""

    depth: int = 0
    paths: int = 0
    steps: int = 0


def flatten_chains(rules: Rules) -> None:
    """Rewrites a rule whose walk is too deep or too wide, so that each alternative starts with a character."""
    empty = facts.nullable(rules)
    walks: dict[Symbol, _Walk] = {}
    for name in facts.leaves_first(rules, empty):
        walk = _walk(rules.bodies[name], walks, empty)
        if walk.depth > _FLATTEN_DEPTH or walk.paths > _FLATTEN_PATHS:
            rules.bodies[name] = _flat(rules, name)
            walk = _walk(rules.bodies[name], walks, empty)
        walks[name] = walk


def refuse_unloadable(rules: Rules) -> None:
    empty = facts.nullable(rules)
    walks: dict[Symbol, _Walk] = {}
    counted: set[Repeat] = set()
    steps = copies = 0
    for name in facts.leaves_first(rules, empty):
        walks[name] = walk = _walk(rules.bodies[name], walks, empty)
        steps += walk.steps
        if walk.depth > _MAX_DEPTH or steps > _MAX_STEPS:
            raise rules.refusal(name, "leads through too many rules before its first character; inline some of them")
    for name, body in rules.bodies.items():
        for repeat in {symbol for each in body for symbol in each if isinstance(symbol, Repeat)} - counted:
            counted.add(repeat)
            copies += _copies(repeat)
            steps += _copies(repeat) * walks.get(repeat.item, _Walk()).steps
        if copies > _MAX_COPIES or steps > _MAX_STEPS:
            raise rules.refusal(name, "brings more counted repeats than llama.cpp can load; use `*` or `+` for some")


def _walk(body: Body, walks: dict[Symbol, _Walk], empty: set[str]) -> _Walk:
    depth, paths, steps = 0, 1, sum(map(len, body)) + len(body)
    for alternative in body:
        for symbol in facts.leading(alternative, empty):
            inner = walks.get(item_of(symbol), _Walk())
            depth = max(depth, inner.depth + (3 * _blocks(symbol) if isinstance(symbol, Repeat) else 0))
            paths += inner.paths
            steps += inner.steps
    return _Walk(depth + 1, paths, steps)


def _blocks(repeat: Repeat) -> int:
    """How many base-1,000 digits the repeat's count has, up to the most that `text.repeat` writes."""
    return min(((repeat.high or repeat.low).bit_length() + 9) // 10 or 1, 6)


def _copies(repeat: Repeat) -> int:
    return min(repeat.high or repeat.low, 2000 * _blocks(repeat))


def _flat(rules: Rules, name: str) -> Body:
    flat: Body = []
    seen: set[Alternative] = set()
    waiting = rules.bodies[name][::-1]
    while waiting:
        alternative = waiting.pop()
        if alternative in seen:
            continue
        seen.add(alternative)
        if alternative and isinstance(alternative[0], str | Repeat):
            waiting += rules.unfolded(name, alternative)[::-1]
        else:
            flat.append(alternative)
    return flat
