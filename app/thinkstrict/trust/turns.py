"""Tells whether a value that only an earlier turn has may belong to that turn's subject, such as another order."""

import re
from collections.abc import Mapping

from thinkstrict.trust.finding import Finder, Passage
from thinkstrict.trust.values import Value

_LONGEST_FOLLOW_UP = 200  # characters
_MOST_IN_WORDS = 12
_WORD = re.compile(r"\d+|[^\W\d_]+")
_NAME_OR_NUMBER = re.compile(r"\d+|(?<=[^\s.?!] )[^\W\d_]{2,}")


def left_behind(passages: Mapping[Value, Passage], finder: Finder) -> set[Value]:
    """The values from before the last turn that brought something of its own.

    A turn brings nothing if it is short, no field was read from it, and it has no new name or number. Such a turn,
    like "And what was the total?", is still about the one before.
    """
    sources = finder.sources
    turns = {value: sources.turns_ago(passage.start) for value, passage in passages.items()}
    if not any(turns.values()):
        return set()
    in_words = [span for _, span in finder.numbers_in_words(_MOST_IN_WORDS)]
    for source, (start, end) in sources:
        if source.turns_ago is None:
            continue
        words = [each for each in _NAME_OR_NUMBER.findall(source.text) if not each.islower()]
        words += [sources.text[slice(*span)] for span in in_words if start <= span[0] < end]
        is_read = any(start <= each.start < end for each in passages.values())
        if is_read or end - start > _LONGEST_FOLLOW_UP or not set(words) <= set(_WORD.findall(sources.text, end)):
            return {value for value, turn in turns.items() if turn > source.turns_ago}
    return set()
