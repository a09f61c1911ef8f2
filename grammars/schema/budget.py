"""Bounds one compilation's work. It is counted, not timed, so a schema compiles the same way on every machine."""

import functools
from collections.abc import Callable

from grammars.automata import automaton
from grammars.automata.automaton import ANY_TEXT, NO_TEXT, Automaton, TooLargeError
from grammars.automata.pattern import Language, Pattern

_AUTOMATA_ALLOWANCE = 150_000  # edges
_FAILURE_COST = 4 * automaton.MAX_STATES


class OverBudgetError(Exception):
    """The work has passed the ceiling, even with costly keywords left residual."""


class Budget:
    """Past the `allowance`, callers make keywords residual. Past the `ceiling`, the attempt ends."""

    def __init__(self, allowance: int, ceiling: int) -> None:
        self._allowance = allowance
        self._ceiling = ceiling
        self.spent = 0

    @property
    def exhausted(self) -> bool:
        return self.spent >= self._allowance

    def spend(self, work: int) -> None:
        self.spent += work
        if self.spent > self._ceiling:
            raise OverBudgetError


class Languages:
    """Operations on DFAs, within an allowance. Results are cached, but each compilation is still charged once."""

    def __init__(self) -> None:
        self._spent = 0
        self._charged: set[object] = set()

    @property
    def exhausted(self) -> bool:
        return self._spent > _AUTOMATA_ALLOWANCE

    def charge(self, key: object, cost: int) -> None:
        if key not in self._charged:
            self._charged.add(key)
            self._spent += cost

    def can_afford(self, key: object) -> bool:
        return not self.exhausted or key in self._charged

    def afford(self, key: object, cost: int) -> bool:
        """Charges for work that is about to be done, unless nothing is left."""
        affordable = self.can_afford(key)
        if affordable:
            self.charge(key, cost)
        return affordable

    def of_pattern(self, pattern: Pattern) -> Language:
        if not self.can_afford(pattern):
            return Language(ANY_TEXT, exact=False)
        self.charge(pattern, pattern.language.cost)
        return pattern.language

    def both(self, first: Automaton, second: Automaton) -> Automaton:
        if first is ANY_TEXT or first == second:
            return second
        return first if second is ANY_TEXT else self._made(automaton.intersection, first, second)

    def outside(self, language: Automaton) -> Automaton:
        return NO_TEXT if language is ANY_TEXT else self._made(automaton.complement, language)

    def of_words(self, words: frozenset[str]) -> Automaton:
        return self._made(automaton.of_words, words)

    def with_lengths(self, language: Automaton, low: int, high: int | None) -> Automaton:
        shortest, longest = language.lengths
        if high is not None and longest is not None and longest <= high:
            high = None
        if low <= shortest and high is None:
            return language
        if longest is None and len(language.edges) * (high or low) > 2 * automaton.MAX_STATES:
            raise TooLargeError
        return self._made(automaton.with_lengths, language, low, high)

    def _made(self, operation: Callable[..., Automaton], *arguments: object) -> Automaton:
        key = (operation, *arguments)
        if not self.can_afford(key):
            raise TooLargeError
        result = _result(operation, *arguments)
        self.charge(key, _FAILURE_COST if result is None else result.cost)
        if result is None:
            raise TooLargeError
        return ANY_TEXT if result == ANY_TEXT else result


@functools.lru_cache(maxsize=96)
def _result(operation: Callable[..., Automaton], *arguments: object) -> Automaton | None:
    try:
        return operation(*arguments)
    except TooLargeError:
        return None
