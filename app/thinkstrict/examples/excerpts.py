"""Cuts a long example down to the lines around its labelled values."""

import itertools
import re
from bisect import bisect_right
from decimal import Decimal
from typing import Any

from thinkstrict.examples.example import Example, size_of
from thinkstrict.trust.finding import Finder, Passage
from thinkstrict.trust.placing import label_of
from thinkstrict.trust.sources import Source, Sources, Span

WHOLE_INPUT = 150  # tokens. A longer input is cut
GAP = "[…]"
_MOST_ITEMS = 3  # of a list, in an input that is cut
_REACH = 100  # characters on each side of a value, in a line that is a whole paragraph
_MOST_COMPARED = 200  # passages that say one value
_WORD, _FIGURE = re.compile(r"[^\W\d_]{2}"), re.compile(r"\d")
_CELL = "|"  # between a table's cells


def excerpt(example: Example) -> Example:
    """A list keeps its first items, and the lines of the others are left out with them."""
    if size_of(example.input) <= WHOLE_INPUT or GAP in example.input.split("\n"):  # the client has cut it already
        return example
    cut = Example(example.input, _shortened(example.answer))
    spans = _lines(cut.input, _passages(cut)) or [(0, _opening(cut.input))]
    pieces, reached = [], 0
    for start, end in spans:
        if cut.input[reached:start].strip():
            pieces.append(GAP)
        pieces.append(cut.input[max(start, reached) : end].strip())
        reached = max(reached, end)
    if cut.input[reached:].strip():
        pieces.append(GAP)
    return cut._replace(input="\n".join(filter(None, pieces)))


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    return [_shortened(each) for each in value[:_MOST_ITEMS]] if isinstance(value, list) else value


def _passages(example: Example) -> list[Span]:
    """One for each value that the input says: next to its item's others, or else by its label."""
    sources = Sources([Source(0, example.input)])
    finder, chosen = Finder(sources), []
    anchors: dict[tuple[str | int, ...], int] = {}  # where each item's first value is
    found = [(path, finder.find(each)[:_MOST_COMPARED], each) for path, each in example.scalars()]
    for path, passages, value in sorted(found, key=lambda each: len(each[1])):
        item = path[:-1] if any(isinstance(step, int) for step in path[:-1]) else None

        def rank(passage: Passage, path: Any = path, item: Any = item, value: Any = value) -> tuple[int, ...]:
            if item in anchors:
                return (-abs(passage.start - anchors[item]),)
            # A total comes after the figures that it repeats, and a name is first given in full.
            order = passage.start if isinstance(value, Decimal) and not item else -passage.start
            return label_of(sources, passage, path[-1] if path else None)[0], not passage.is_loose, order

        if passages:
            chosen.append((best := max(passages, key=rank))[:2])
            if item:
                anchors.setdefault(item, best.start)
    return chosen


def _lines(text: str, passages: list[Span]) -> list[Span]:
    """Each passage's lines, with its label: a table's header, or the line above one that has no other word."""
    lines = text.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    spans = []
    for start, end in passages:
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1)
        if _CELL in lines[first]:
            top = first
            while top and _CELL in lines[top - 1]:
                top -= 1
            if not _FIGURE.search(lines[top]):
                spans.append((starts[top], starts[top + 1]))
        elif first and not _WORD.search(text[starts[first] : start] + text[end : starts[last]]):
            first -= 1
        spans.append((max(starts[first], start - _REACH), min(starts[last], end + _REACH)))
    return sorted(spans)


def _opening(text: str) -> int:
    """How much is shown of an input that says none of its values, such as a long message with a topic."""
    return len(text) * WHOLE_INPUT // size_of(text)
