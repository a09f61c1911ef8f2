"""A compiled regular expression, and its language as a DFA with length bounds kept separate where possible."""

import functools
from typing import NamedTuple

from grammars.automata.automaton import ANY_TEXT, MAX_STATES, Automaton, TooLargeError
from grammars.automata.machine import Machine
from grammars.automata.syntax import END, START, Choice, Look, OneChar, Regex, Repeat, Series, parse

_COST_OF_GIVING_UP = 6 * MAX_STATES


class Language(NamedTuple):
    """The DFA's texts of `low` to `high` characters. If not `exact`, this is a superset of the pattern's matches."""

    automaton: Automaton
    low: int = 0
    high: int | None = None
    exact: bool = True
    cost: int = 0


class Pattern:
    """Matches anywhere in a text, unless `whole`. Raises PatternError if it is malformed."""

    def __init__(self, source: str, whole: bool) -> None:
        tree = parse(source)
        self._tree = Series((START, tree, END)) if whole else tree
        self._low, self._high = 0, None
        # ^[a-z]{1,65535}$ is one state and a count, not 65,535 states.
        match _anchored(self._tree):
            case Repeat(OneChar() as char, low, high):
                self._tree, self._low, self._high = Series((START, Repeat(char, 0, None), END)), low, high
        self._machine = Machine(self._tree)

    @property
    def size(self) -> int:
        return self._machine.size

    def matches(self, text: str) -> bool:
        return (
            self._low <= len(text) and (self._high is None or len(text) <= self._high) and self._machine.matches(text)
        )

    @functools.cached_property
    def language(self) -> Language:
        try:
            automaton = self._machine.automaton()
            return Language(automaton, self._low, self._high, cost=automaton.cost)
        except TooLargeError:
            pass
        try:
            automaton = Machine(_loosened(self._tree)).automaton()
            return Language(automaton, exact=False, cost=_COST_OF_GIVING_UP + automaton.cost)
        except TooLargeError:
            return Language(ANY_TEXT, exact=False, cost=2 * _COST_OF_GIVING_UP)


@functools.lru_cache(maxsize=96)
def pattern_of(source: str, whole: bool = False) -> Pattern:
    return Pattern(source, whole)


def _anchored(tree: Regex) -> Regex | None:
    """The one part that lies between ^ and $, if that is the tree's form."""
    match tree:
        case Series((first, inner, last)) if first == START and last == END:
            return _anchored(inner) or inner
    return None


def _loosened(tree: Regex) -> Regex:
    """An over-approximation that takes fewer states: it drops lookarounds, and turns long counts into * or +."""
    match tree:
        case Series(parts) | Choice(parts):
            return type(tree)(tuple(map(_loosened, parts)))
        case Repeat(part, low, high):
            short = high is not None and high <= 4
            return Repeat(_loosened(part), low, high) if short else Repeat(_loosened(part), min(low, 1), None)
        case Look() if tree not in (START, END):
            return Series(())
    return tree
