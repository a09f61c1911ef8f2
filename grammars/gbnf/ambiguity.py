"""Detects a pathological grammar, by searching for a text that leaves the matcher with too many live parses.

It is a best-first search that starts at every rule and expands the state with the most stacks. It skips a state if it
has seen one with the same top frames and about as many stacks, so it ends soon unless the count keeps multiplying. Its
work is bounded, so it has no false positives but may miss something.
"""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from grammars.gbnf.rules import Item, Repeat, Rules
from grammars.gbnf.stacks import DONE, Stacks, takes

MAX_PARSES = 2000  # the matcher compares every stack with every other, at each character

_WORK = 300_000
_FRAMES_COMPARED = 3
_ROUNDS_COMPARED = 64


@dataclass(frozen=True)
class Crowd:
    """An ambiguous state: `parses` are alive after reading `text` from rule `start`. Most differ in rule `cause`."""

    parses: int
    text: str
    start: str
    cause: str


def largest_crowd(rules: Rules) -> Crowd:
    """The worst state found. The search stops at the first with more than `MAX_PARSES`."""
    stacks = Stacks(rules)
    order = itertools.count()
    # Ordered by: unseen states before seen ones that only set a record, then most stacks, then oldest.
    queue: list[tuple[bool, int, int, str, str, list[int]]] = [
        (False, -1, next(order), name, "", []) for name in sorted(rules.bodies, key=lambda n: n not in rules.offsets)
    ]
    seen: set[Hashable] = set()
    most = 0
    worst: tuple[list[int], str, str] = ([], "", "root")
    record = 1
    while queue and stacks.work < _WORK and most <= MAX_PARSES:
        *_, start, text, alive = heapq.heappop(queue)
        ready, parses = _expanded(stacks, alive or stacks.enter(start))
        if parses > most:
            most, worst = parses, (ready, text, start)
        for step, survivors in _moves(stacks, ready):
            stacks.work += 2 * len(survivors)
            shape = (frozenset(_top(stacks, stack) for stack in survivors), int(8 * math.log(len(survivors))))
            known = shape in seen
            if not known or len(survivors) > record:
                seen.add(shape)
                record = max(record, len(survivors))
                heapq.heappush(queue, (known, -len(survivors), next(order), start, (text + step)[:100], survivors))
    ready, text, start = worst
    return Crowd(most, text, start, _commonest_rule(stacks, ready) or start)


def _expanded(stacks: Stacks, alive: list[int]) -> tuple[list[int], int]:
    """The stacks that these lead to without a character, and the matcher's cost for that as a number of parses.

    The matcher expands each stack separately, and compares every result with the distinct stacks that it has so far. So
    the count is the square root of those comparisons.
    """
    ready: dict[int, None] = {}
    comparisons = 0
    for reached, stack in enumerate((found for each in alive for found in stacks.ready([each])), 1):
        ready[stack] = None
        comparisons = reached * len(ready)
        if math.isqrt(comparisons) > MAX_PARSES or stacks.work > 2 * _WORK:
            break
    return list(ready), math.isqrt(comparisons)


def _moves(stacks: Stacks, ready: list[int]) -> Iterator[tuple[str, list[int]]]:
    """Each distinct transition: its text, and the stacks after it. Only the first character of each range is tried.

    That is enough, since ranges overlap most at a point where one of them begins.
    """
    by_top: defaultdict[Item, list[int]] = defaultdict(list)
    for stack in ready:
        if stack != DONE:
            by_top[stacks.top(stack)].append(stack)
    classes = [(top, members) for top, members in by_top.items() if isinstance(top, tuple)]
    codes = {top for top in by_top if isinstance(top, int)} | {low for top, _ in classes for low, _ in top}
    tried = set()
    for code in sorted(codes, key=lambda code: (code <= 32, code)):
        stacks.work += 1 + len(classes)
        if stacks.work > _WORK:
            return
        takers = [by_top.get(code, []), *(members for top, members in classes if takes(top, code))]
        if (which := tuple(members[0] for members in takers if members)) not in tried:
            tried.add(which)
            group = [stack for members in takers for stack in members]
            run = (_run(stacks, group[0]) if len(group) == 1 else "") or chr(code)
            yield run, sorted({stacks.past(stack, len(run)) for stack in group})
    for top, members in by_top.items():
        if isinstance(top, str):
            yield "…", sorted({stacks.past(stack) for stack in members})


def _run(stacks: Stacks, stack: int) -> str:
    """The literal text on top of a stack. If no other stack competes, it is consumed in one move."""
    frame = stacks.frames[stack]
    run = ""
    for symbol in stacks.alternatives[frame.alternative][frame.at : frame.at + 200]:
        if not isinstance(symbol, int):
            break
        run += chr(symbol)
    return run


def _top(stacks: Stacks, stack: int) -> tuple[int, ...]:
    places: list[int] = []
    while stack != DONE and len(places) < 3 * _FRAMES_COMPARED:
        alternative, at, rounds, stack = stacks.frames[stack]
        symbol = stacks.alternatives[alternative][at]
        places += (alternative, at, min(rounds, symbol.low, _ROUNDS_COMPARED) if isinstance(symbol, Repeat) else 0)
    return tuple(places)


def _commonest_rule(stacks: Stacks, ready: list[int]) -> str:
    """The rule that most frames under the top belong to, if the stacks differ there."""
    under = set()
    for stack in ready:
        while (stack := stacks.frames[stack].below) != DONE and stack not in under:
            under.add(stack)
    names = Counter(stacks.names[stacks.frames[stack].alternative] for stack in sorted(under))
    return next((name for name, count in names.most_common(1) if count > 1), "")
