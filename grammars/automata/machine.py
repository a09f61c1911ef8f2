"""Compiles a regular expression to an NFA with lookarounds, to match text without backtracking or to build a DFA.

As in a Pike VM, a thread is a node of the NFA. It also carries the lookaheads that it has passed and that are still
undecided, each of which is itself a set of threads. A lookbehind is decided at once, by a small DFA that runs
alongside.
"""

from collections.abc import Iterator
from typing import NamedTuple

from grammars.automata.automaton import Automaton, TooLargeError, explore
from grammars.automata.syntax import END, START, Choice, Look, OneChar, PatternError, Regex, Repeat, Series
from grammars.chars import EVERY, Chars, either, holds, partition

Threads = frozenset[tuple[int, "Pending"]]
Pending = frozenset[tuple[bool, Threads]]  # for each undecided lookahead: whether it is positive, and its threads
Behind = tuple[int | None, ...] | None  # each lookbehind's state; None before the first character

_MAX_NODES = 40_000
_MAX_SKIPS = 1000  # optional parts, a run of which takes quadratic time
_MAX_PENDING = 100  # undecided lookaheads in one thread; adding one copies the whole set
_MAX_WORK = 250_000
_MATCH = 0
_NOTHING_PENDING: Pending = frozenset()
_MATCHED: Threads = frozenset({(_MATCH, _NOTHING_PENDING)})
_ANYTHING = Repeat(OneChar(EVERY), 0, None)


class _Node(NamedTuple):
    """An NFA node. It consumes one of `chars`, tests `look`, or does neither, and then goes to each of `following`."""

    following: list[int]
    chars: Chars | None = None
    look: Look | None = None
    target: int = 0  # a lookahead's first node, or a lookbehind's number


class Machine:
    """Decides whether an expression matches anywhere in a text."""

    def __init__(self, regex: Regex) -> None:
        self._nodes = [_Node([_MATCH], EVERY)]
        self._lookbehinds: dict[Regex, int] = {}
        self._built = self._skips = self._work = 0
        self._first = self._build(Series((_ANYTHING, regex)), _MATCH)
        self._behind_dfas = [_ending_in(part) for part in self._lookbehinds]
        sets = {node.chars for node in self._nodes if node.chars is not None}
        labels = list(sets | {chars for dfa in self._behind_dfas for row in dfa.edges for chars, _ in row})
        self._classes, masks = partition(labels)
        mask_of = dict(zip(labels, masks, strict=True))
        self._masks = [mask_of[node.chars] if node.chars else 0 for node in self._nodes]
        self._behind_masks = {mask_of[chars] for dfa in self._behind_dfas for row in dfa.edges for chars, _ in row}
        self._closures: dict[tuple[int, Behind], Threads] = {}

    @property
    def size(self) -> int:
        return len(self._nodes)

    def matches(self, text: str) -> bool:
        behind: Behind = None
        threads = self._closure(self._first, behind)
        numbers: dict[str, int] = {}
        for char in text:
            if char not in numbers:
                numbers[char] = next((n for n, chars in enumerate(self._classes) if holds(chars, ord(char))), 0)
            behind = self._behind_after(behind, numbers[char])
            threads = self._after(threads, 1 << numbers[char], behind)
        return _accepts(threads)

    def automaton(self) -> Automaton:
        """The equivalent DFA, by subset construction. Raises TooLargeError if that takes too many states."""

        def step(state: tuple[Threads, Behind]) -> Iterator[tuple[Chars, tuple[Threads, Behind]]]:
            for mask in self._alike(state[0]):
                behind = self._behind_after(state[1], mask.bit_length() - 1)
                yield self._chars(mask), (self._after(state[0], mask, behind), behind)
                if self._work > _MAX_WORK:
                    raise TooLargeError

        self._work = 0
        start: tuple[Threads, Behind] = (self._closure(self._first, None), None)
        found = explore(start, step, lambda state: _accepts(state[0]))
        return Automaton(found.edges, found.accepting, found.cost + self._work // 4 + self._built)

    def _build(self, regex: Regex, then: int) -> int:
        """Adds the nodes that match `regex` and then lead to the node `then`, and returns the first."""
        self._built += 1
        self._skips += _is_skipped(regex)
        if self._built > _MAX_NODES or self._skips > _MAX_SKIPS:
            raise PatternError("its counted repeats are too large to write out; lower them, or use * or +")
        match regex:
            case OneChar(chars):
                return self._add(_Node([then], chars))
            case Series(parts):
                for part in reversed(parts):
                    then = self._build(part, then)
                return then
            case Choice(parts):
                return self._add(_Node([self._build(part, then) for part in parts]))
            case Repeat(part, low, high):
                first = then
                if high is None:
                    first = self._add(_Node([then]))
                    self._nodes[first].following.append(self._build(part, first))
                for _ in range(0 if high is None else high - low):
                    first = self._add(_Node([self._build(part, first), then]))
                for _ in range(low):
                    first = self._build(part, first)
                return first
            case Look(part, ahead=True):
                return self._add(_Node([then], look=regex, target=self._build(part, _MATCH)))
            case Look(part):
                number = 0 if regex == START else self._lookbehinds.setdefault(part, len(self._lookbehinds))
                return self._add(_Node([then], look=regex, target=number))

    def _add(self, node: _Node) -> int:
        self._nodes.append(node)
        return len(self._nodes) - 1

    def _closure(self, first: int, behind: Behind) -> Threads:
        """The epsilon closure of `first`: the threads that it leads to, each waiting for a character."""
        if (known := self._closures.get((first, behind))) is not None:
            return known
        found = [(first, _NOTHING_PENDING)]
        seen = set(found)
        for number, pending in found:
            node = self._nodes[number]
            passed = pending if node.look is None else self._past(node.look, node.target, pending, behind)
            if node.chars is None and passed is not None:
                fresh = {(following, passed) for following in node.following} - seen
                seen |= fresh
                found += fresh
            if len(found) > 2 * _MAX_NODES or len(passed or ()) > _MAX_PENDING:
                raise PatternError("its lookaheads combine in too many ways; use fewer")
        self._work += len(found)
        threads = frozenset(thread for thread in found if self._nodes[thread[0]].chars is not None)
        self._closures[first, behind] = threads = _MATCHED if threads >= _MATCHED else threads
        return threads

    def _past(self, look: Look, target: int, pending: Pending, behind: Behind) -> Pending | None:
        if look.ahead:
            return _with(pending, look.positive, self._closure(target, behind))
        if look == START:
            return pending if behind is None else None
        state = 0 if behind is None else behind[target]
        return pending if (state is not None and self._behind_dfas[target].accepting[state]) == look.positive else None

    def _after(self, threads: Threads, mask: int, behind: Behind) -> Threads:
        result: set[tuple[int, Pending]] = set()
        for number, pending in threads:
            if not self._masks[number] & mask:
                continue
            still: Pending | None = _NOTHING_PENDING
            for positive, inner in pending:
                if still is not None:
                    still = _with(still, positive, self._after(inner, mask, behind))
            if still is not None:
                reached = self._closure(self._nodes[number].following[0], behind)
                result.update([(node, own | still) for node, own in reached] if still else reached)
                self._work += len(reached) // 8
        self._work += len(threads)
        return _MATCHED if result >= _MATCHED else frozenset(result)

    def _behind_after(self, behind: Behind, number: int) -> Behind:
        if not self._behind_dfas:
            return ()
        code = self._classes[number][0][0]
        states = zip(self._behind_dfas, behind or (0,) * len(self._behind_dfas), strict=True)
        return tuple(None if state is None else dfa.step(state, code) for dfa, state in states)

    def _alike(self, threads: Threads) -> list[int]:
        """Groups the character classes that these threads treat alike. Each group is a bit mask."""
        masks = set(self._behind_masks)
        unread = [threads]
        while unread:
            for number, pending in unread.pop():
                masks.add(self._masks[number])
                unread += [inner for _, inner in pending]
        groups = [(1 << len(self._classes)) - 1]
        for mask in masks:
            groups = [part for group in groups for part in (group & mask, group & ~mask) if part]
        return groups

    def _chars(self, mask: int) -> Chars:
        chars: Chars = ()
        while mask:
            number = mask.bit_length() - 1
            chars = either(chars, self._classes[number])
            mask ^= 1 << number
        return chars


def _with(pending: Pending, positive: bool, threads: Threads) -> Pending | None:
    """`pending` and one more lookahead, or None if that has already failed."""
    if threads and threads != _MATCHED:
        return pending | {(positive, threads)}
    return pending if bool(threads) == positive else None


def _accepts(threads: Threads) -> bool:
    return any(
        number == _MATCH and all(_accepts(inner) == positive for positive, inner in pending)
        for number, pending in threads
    )


def _ending_in(part: Regex) -> Automaton:
    if _looks_ahead(part):
        raise PatternError(r"a lookbehind that holds a lookahead, $ or \b can't be generated; move that outside it")
    try:
        return Machine(Series((part, END))).automaton()
    except TooLargeError:
        raise PatternError("a lookbehind is too intricate to generate; shorten it") from None


def _is_skipped(regex: Regex) -> bool:
    """Whether this part can be skipped, as `a?` and `(a|)` can. A long chain of such parts takes quadratic time."""
    return (isinstance(regex, Repeat) and not regex.low) or (isinstance(regex, Choice) and _may_be_empty(regex))


def _may_be_empty(regex: Regex) -> bool:
    match regex:
        case Series(parts):
            return all(map(_may_be_empty, parts))
        case Choice(parts):
            return any(map(_may_be_empty, parts))
        case Repeat(part, low):
            return not low or _may_be_empty(part)
    return isinstance(regex, Look)


def _looks_ahead(regex: Regex) -> bool:
    match regex:
        case OneChar():
            return False
        case Series(parts) | Choice(parts):
            return any(map(_looks_ahead, parts))
        case _:
            return (isinstance(regex, Look) and regex.ahead) or _looks_ahead(regex.part)
