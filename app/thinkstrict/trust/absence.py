"""Signs that a field which the answer leaves absent has a value in the sources after all."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from grammars.cursor import below
from thinkstrict.trust.chances import Chances
from thinkstrict.trust.finding import Finder, Passage
from thinkstrict.trust.folding import letters
from thinkstrict.trust.placing import Placement, words_of
from thinkstrict.trust.values import Value

_LEAST_NAME = 4  # letters of a key's word, for the sources to be said to name it
_LEAST_PRESENCE = 1e-4
_MOST_COMPARED = 64  # passages of one value
_AFTER_LABEL = re.compile(r"[ \t*]*[:：][ \t*]*([^\n\0]{1,80})")
_NOTHING = re.compile(r"|n[ao]|nil|null|none|unknown|tb[ad]|not?(given|known|provided|stated|available|applicable)")


class Candidate(NamedTuple):
    """The value that the model gave for an absent field when it was made to give one."""

    value: Value
    chance: float


def claims(
    candidates: Mapping[str, Candidate], reading: Mapping[str, Chances], finder: Finder, placement: Placement
) -> dict[str, tuple[float, float]]:
    """How strongly each candidate claims a passage; and the same again, if no field has used that passage.

    Made to answer, a model gives the text's one number for each numeric key. So those that want a passage share it, by
    how near each came to being written.
    """
    passages, weights = {}, {}
    for pointer, (value, chance) in candidates.items():
        passages[pointer] = [] if value.is_absent else finder.find(value.scalar, is_code=value.is_code)[:_MOST_COMPARED]
        weights[pointer] = chance * (1 - reading.get(pointer, Chances(absence=1.0)).absence + _LEAST_PRESENCE)
    covered = {pointer: {at for each in own for at in _offsets(each)} for pointer, own in passages.items()}
    found = {}
    for pointer, own in passages.items():
        total = sum(weights[other] for other in covered if covered[other] & covered[pointer])
        claim = candidates[pointer].chance * weights[pointer] / total if total else 0.0
        is_unused = any(placement.taken.keys().isdisjoint(_offsets(each)) for each in own)
        found[pointer] = (claim, claim if is_unused else 0.0)
    return found


def labelled(values: list[Value], finder: Finder, placement: Placement) -> set[str]:
    """The absent keys that the answered turn has as a label before text that no field used: `Phone: 555-0142`."""
    sources = finder.sources

    @functools.cache
    def has_label(key: str) -> bool:
        ends = (end for _, end in finder.quotes.matches(key) if not sources.turns_ago(end))
        lines = filter(None, (_AFTER_LABEL.match(sources.text, end) for end in ends))
        return any(not _NOTHING.fullmatch(letters(each[1])) and each.start(1) not in placement.taken for each in lines)

    return {below(value.pointer, key) for value in values for key in _absent_keys(value) if has_label(key)}


def named(values: list[Value], finder: Finder) -> set[str]:
    """The keys that the sources have a word of. Where most of an object's are, the request is just listing them."""

    @functools.cache
    def is_named(key: str) -> bool:
        words = (word for word in words_of(key) if len(word) >= _LEAST_NAME)
        return any(next(finder.quotes.continuations(word), None) for word in words)

    found: set[str] = set()
    for value in values:
        keys = [each.step for each in value.members or () if isinstance(each.step, str)] + value.left_out
        if 2 * len(own := list(filter(is_named, keys))) <= len(keys):
            found |= {below(value.pointer, key) for key in own}
    return found


def shares(values: list[Value]) -> dict[str, float]:
    """A model that leaves out most of an object has more often overlooked something."""
    found: dict[str, float] = {}
    for value in values:
        members, left_out = value.members or [], value.left_out
        absent = [each.pointer for each in members if each.is_absent] + [below(value.pointer, key) for key in left_out]
        found |= {pointer: len(absent) / (len(members) + len(left_out)) for pointer in absent}
    return found


def _absent_keys(value: Value) -> Iterator[str]:
    yield from (each.step for each in value.members or () if each.is_absent and isinstance(each.step, str))
    yield from value.left_out


def _offsets(passage: Passage) -> range:
    return range(passage.start, passage.end)
