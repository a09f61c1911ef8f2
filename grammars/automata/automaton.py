"""DFAs over characters, and the set operations on their languages."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from grammars.automata.minimise import equivalent_states
from grammars.chars import EVERY, Chars, all_but, both, chars_of, either, holds, merged

State = TypeVar("State", bound=Hashable)
Row = tuple[tuple[Chars, int], ...]

MAX_STATES = 12_000


class TooLargeError(Exception):
    """An automaton or a set operation would exceed its limit on states or work."""


@dataclass(frozen=True)
class Automaton:
    """A DFA that starts in state 0. It has no dead states, unless its language is empty."""

    edges: tuple[Row, ...]
    accepting: tuple[bool, ...]
    cost: int = field(default=0, compare=False)  # edges visited to build it

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.edges, self.accepting))

    @property
    def is_empty(self) -> bool:
        return not self.edges[0] and not self.accepting[0]

    def step(self, state: int, code: int) -> int | None:
        for chars, target in self.edges[state]:
            if holds(chars, code):
                return target
        return None

    def accepts(self, text: str) -> bool:
        state = 0
        for char in text:
            if (target := self.step(state, ord(char))) is None:
                return False
            state = target
        return self.accepting[state]

    @functools.cached_property
    def lengths(self) -> tuple[int, int | None]:
        """The lengths of the shortest and the longest text; None if there is no longest."""
        shortest = {0: 0}
        entries = [0] * len(self.edges)
        for state, row in enumerate(self.edges):  # states are numbered breadth first
            for _, target in row:
                shortest.setdefault(target, shortest[state] + 1)
                entries[target] += 1
        longest = [0] * len(self.edges)
        ready = [] if entries[0] else [0]
        for state in ready:
            for _, target in self.edges[state]:
                longest[target] = max(longest[target], longest[state] + 1)
                entries[target] -= 1
                if not entries[target]:
                    ready.append(target)
        least = min((length for state, length in shortest.items() if self.accepting[state]), default=0)
        return least, max(longest) if len(ready) == len(self.edges) else None


NO_TEXT = Automaton(((),), (False,))
ANY_TEXT = Automaton((((EVERY, 0),),), (True,))


def explore(
    start: State,
    step: Callable[[State], Iterable[tuple[Chars, State]]],
    accepts: Callable[[State], bool],
    *,
    minimal: bool = True,
) -> Automaton:
    """Builds the DFA of the states that `step` reaches from `start`. A state's edges must have disjoint characters."""
    states = [start]
    numbers = {start: 0}
    edges: list[list[tuple[Chars, int]]] = []
    cost = 0
    for state in states:
        row = []
        for chars, target in step(state):
            if (number := numbers.get(target)) is None:
                number = numbers[target] = len(states)
                states.append(target)
            row.append((chars, number))
        edges.append(row)
        cost += len(row)
        if len(states) > MAX_STATES or cost > 6 * MAX_STATES:
            raise TooLargeError
    accepting = [accepts(state) for state in states]
    alive = _able_to_accept(edges, accepting)
    if 0 not in alive:
        return NO_TEXT
    if len(alive) < len(edges):
        edges = [[edge for edge in row if edge[1] in alive] for row in edges]
    blocks = equivalent_states(edges, accepting) if minimal else range(len(edges))
    return _renumbered(edges, accepting, blocks, cost)


def _able_to_accept(edges: list[list[tuple[Chars, int]]], accepting: list[bool]) -> set[int]:
    sources: list[list[int]] = [[] for _ in edges]
    for source, row in enumerate(edges):
        for _, target in row:
            sources[target].append(source)
    found = [state for state, accepts in enumerate(accepting) if accepts]
    alive = set(found)
    for state in found:
        for source in sources[state]:
            if source not in alive:
                alive.add(source)
                found.append(source)
    return alive


def _renumbered(
    edges: list[list[tuple[Chars, int]]], accepting: list[bool], blocks: Sequence[int], cost: int
) -> Automaton:
    """Merges each block into one state, numbered breadth first, so that minimal DFAs of one language compare equal."""
    kept = [0]
    numbers = {blocks[0]: 0}
    rows = []
    for state in kept:
        row: dict[int, Chars] = {}
        for chars, target in sorted(edges[state]):
            if (number := numbers.get(blocks[target])) is None:
                number = numbers[blocks[target]] = len(kept)
                kept.append(target)
            row[number] = either(row[number], chars) if number in row else chars
        rows.append(tuple([(chars, number) for number, chars in row.items()]))
    return Automaton(tuple(rows), tuple([accepting[state] for state in kept]), cost)


def intersection(first: Automaton, second: Automaton) -> Automaton:
    def step(pair: tuple[int, int]) -> Iterator[tuple[Chars, tuple[int, int]]]:
        for chars, target in first.edges[pair[0]]:
            for other_chars, other_target in second.edges[pair[1]]:
                if shared := both(chars, other_chars):
                    yield shared, (target, other_target)

    return explore((0, 0), step, lambda pair: first.accepting[pair[0]] and second.accepting[pair[1]])


def complement(automaton: Automaton) -> Automaton:
    outside = -1

    def step(state: int) -> Iterator[tuple[Chars, int]]:
        row = () if state == outside else automaton.edges[state]
        yield from row
        if others := all_but(merged(span for chars, _ in row for span in chars)):
            yield others, outside

    return explore(0, step, lambda state: state == outside or not automaton.accepting[state])


def of_words(words: Iterable[str]) -> Automaton:
    whole = set(words)
    following: dict[str, set[str]] = {}
    for word in whole:
        if len(word) > MAX_STATES:
            raise TooLargeError
        for length, char in enumerate(word):
            following.setdefault(word[:length], set()).add(char)

    def step(prefix: str) -> Iterator[tuple[Chars, str]]:
        for char in following.get(prefix, ()):
            if chars := both(chars_of(char), EVERY):
                yield chars, prefix + char

    return explore("", step, whole.__contains__)


def with_lengths(automaton: Automaton, low: int, high: int | None) -> Automaton:
    """Restricts the automaton to texts of `low` to `high` characters."""

    def step(place: tuple[int, int]) -> list[tuple[Chars, tuple[int, int]]]:
        state, length = place
        if length == high:
            return []
        length = min(length + 1, low) if high is None else length + 1
        return [(chars, (target, length)) for chars, target in automaton.edges[state]]

    # Counting leaves few states equivalent, so minimising would not repay its time.
    return explore((0, 0), step, lambda place: automaton.accepting[place[0]] and place[1] >= low, minimal=False)
