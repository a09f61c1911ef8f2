"""Finds the value in a finished answer that breaks its schema.

For a composed grammar the answer is parsed again, with each JSON value as one terminal. Searching for a tag's text
would not do: free text may quote a tag, and two schemas may follow the same one. An answer passes if it has any parse
in which every value is valid.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from grammars.gbnf.blocks import is_composed
from grammars.gbnf.surroundings import VALUE_STARTS, Surroundings
from grammars.grammar import Check, Fault, Grammar
from grammars.schema import find_value_fault

_Parses = dict[Fault | None, frozenset[int]]  # live parse stacks, grouped by the first fault on their path

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # used only to find where a value ends


def find_fault(grammar: Grammar, answer: str) -> Fault | None:
    """For an answer that the GBNF admits: the first value in it that breaks its schema, or None if it is valid."""
    if not grammar.checks:
        return None
    return _Parse(grammar, answer).fault() if is_composed(grammar) else _value_fault(grammar.checks, answer)


def _value_fault(checks: Iterable[Check], text: str) -> Fault | None:
    schemas = dict.fromkeys(check.schema for check in checks)
    return next(filter(None, (find_value_fault(schema, text) for schema in schemas)), None)


class _Parse:
    def __init__(self, grammar: Grammar, answer: str) -> None:
        self._answer = answer
        self._keywords = {residual.keyword for residual in grammar.residual}
        self._around = Surroundings(grammar)
        self._ahead: defaultdict[int, _Parses] = defaultdict(dict)

    def fault(self) -> Fault | None:
        self._ahead[0][None] = self._around.start
        for offset, character in enumerate(self._answer):
            for fault, alive in self._parses(offset):
                self._add(offset + 1, fault, self._around.after(alive, character))
                for checks, after in self._around.values(alive):
                    self._read_value(checks, after, offset, fault)
        for fault, alive in self._parses(len(self._answer)):
            if self._around.can_end(alive):
                return fault
        return Fault(0, len(self._answer), "", "grammar", "the answer does not follow the grammar")

    def _parses(self, offset: int) -> Iterator[tuple[Fault | None, frozenset[int]]]:
        """The parses at this offset, best first. A stack that is in several is kept only in the best."""
        parses = self._ahead.pop(offset, {})
        taken: frozenset[int] = frozenset()
        for fault in sorted(parses, key=self._rank):
            if alive := parses[fault] - taken:
                yield fault, alive
                taken |= alive

    def _rank(self, fault: Fault | None) -> tuple[int, int]:
        """Valid parses rank first. One whose fault the GBNF would have prevented is not the model's, so it is last."""
        return (0, 0) if fault is None else (1 if fault.keyword in self._keywords else 2, -fault.start)

    def _add(self, offset: int, fault: Fault | None, stacks: frozenset[int]) -> None:
        if stacks:
            self._ahead[offset][fault] = self._ahead[offset].get(fault, frozenset()) | stacks

    def _read_value(self, checks: list[Check], after: int, start: int, earlier: Fault | None) -> None:
        for end in _value_ends(self._answer, start):
            fault = earlier
            if fault is None and (found := _value_fault(checks, self._answer[start:end])):
                fault = replace(found, start=start + found.start, end=start + found.end)
            self._add(end, fault, frozenset([after]))


def _value_ends(answer: str, start: int) -> list[int]:
    """Where a JSON value that begins here may end. What follows a number may itself begin with digits."""
    if answer[start] not in VALUE_STARTS:
        return []
    try:
        end = _DECODER.raw_decode(answer, start)[1]
    except (ValueError, RecursionError):
        return []
    if answer[start] in "-0123456789":
        return [cut for cut in range(start + 1, end + 1) if answer[cut - 1].isdigit()]
    return [end]
