"""Simulates llama.cpp's matcher, which keeps one stack for each parse that is still alive."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from grammars.chars import holds
from grammars.gbnf.rules import Alternative, Item, Repeat, Rules, item_of

DONE = 0  # the empty stack: the text may end


class Frame(NamedTuple):
    alternative: int
    at: int
    rounds: int  # how many times the repeat at that position has matched
    below: int


class Stacks:
    """Interns stacks, so that equal ones have the same number. A name with no body is for the caller to match."""

    def __init__(self, rules: Rules) -> None:
        self.frames = [Frame(0, 0, 0, DONE)]
        self.alternatives: list[Alternative] = [()]
        self.names = [""]  # the rule of each alternative
        self.work = 0
        self._bodies = rules.bodies
        self._numbers: dict[Frame, int] = {}
        self._entries: dict[Item, range] = {}

    def enter(self, item: Item, below: int = DONE) -> list[int]:
        if item not in self._entries:
            body = self._bodies.get(item, [(item,)]) if isinstance(item, str) else [(item,)]
            self._entries[item] = range(len(self.alternatives), len(self.alternatives) + len(body))
            self.alternatives += body
            self.names += [item if isinstance(item, str) else ""] * len(body)
        return [self._stack(alternative, 0, 0, below) for alternative in self._entries[item]]

    def ready(self, stacks: Iterable[int]) -> Iterator[int]:
        """The stacks that these lead to without a character: each is `DONE`, or has something to match on top."""
        seen = set()
        waiting = list(stacks)
        while waiting:
            self.work += 1
            if (stack := waiting.pop()) in seen:
                continue
            seen.add(stack)
            alternative, at, rounds, below = self.frames[stack]
            symbol = None if stack == DONE else self.alternatives[alternative][at]
            if isinstance(symbol, Repeat):
                if rounds >= symbol.low:
                    waiting.append(self.past(stack))
                rounds = rounds + 1 if symbol.high else min(rounds + 1, symbol.low)
                after = self.past(stack) if rounds == symbol.high else self._stack(alternative, at, rounds, below)
                waiting += self.enter(symbol.item, after)
            elif isinstance(symbol, str) and symbol in self._bodies:
                waiting += self.enter(symbol, self.past(stack))
            else:
                yield stack

    def top(self, stack: int) -> Item:
        frame = self.frames[stack]
        return item_of(self.alternatives[frame.alternative][frame.at])

    def past(self, stack: int, symbols: int = 1) -> int:
        alternative, at, _, below = self.frames[stack]
        return self._stack(alternative, at + symbols, 0, below)

    def _stack(self, alternative: int, at: int, rounds: int, below: int) -> int:
        if at == len(self.alternatives[alternative]):
            return below
        frame = Frame(alternative, at, rounds, below)
        number = self._numbers.setdefault(frame, len(self.frames))
        if number == len(self.frames):
            self.frames.append(frame)
        return number


def takes(item: Item, code: int) -> bool:
    return holds(item, code) if isinstance(item, tuple) else item == code
