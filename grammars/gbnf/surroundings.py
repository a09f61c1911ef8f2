"""Follows the text of a composed grammar that surrounds its JSON values, such as prose and the tags of a tool call."""

import functools

from grammars.gbnf.blocks import checks_of, outline
from grammars.gbnf.stacks import DONE, Stacks, takes
from grammars.grammar import Check, Grammar

Alive = frozenset[int]  # parse stacks

VALUE_STARTS = '{["-0123456789tfn'

_outline = functools.lru_cache(maxsize=16)(outline)


class Surroundings:
    """Each JSON value is one terminal here. Free text stays in a few states, so most characters cost one look-up."""

    def __init__(self, grammar: Grammar) -> None:
        self._stacks = Stacks(_outline(grammar))
        self.start: Alive = frozenset(self._stacks.enter("root"))
        self.after = functools.cache(self._read_character)
        self._expected = functools.cache(self._expect)
        self._checks = functools.cache(lambda value: checks_of(value, grammar.checks))

    def values(self, alive: Alive) -> list[tuple[list[Check], int]]:
        """For each JSON value that may start here: its checks, and the stack that follows it."""
        return [(self._checks(self._stacks.top(each)), self._stacks.past(each)) for each in self._expected(alive)[1]]

    def can_end(self, alive: Alive) -> bool:
        return DONE in self._stacks.ready(alive)

    def _expect(self, alive: Alive) -> tuple[list[int], list[int]]:
        """The stacks that wait for a character, and those that wait for a value."""
        ready = [stack for stack in self._stacks.ready(alive) if stack != DONE]
        values = [stack for stack in ready if isinstance(self._stacks.top(stack), str)]
        return [stack for stack in ready if stack not in values], values

    def _read_character(self, alive: Alive, character: str) -> Alive:
        waiting = self._expected(alive)[0]
        return frozenset(self._stacks.past(each) for each in waiting if takes(self._stacks.top(each), ord(character)))
