"""Keeps what the model wanted wherever it was refused, and says at the end which of those values differ."""

from typing import NamedTuple

from grammars import Grammar
from grammars.json_values import JsonValues
from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.engine.worker.decoding.spellings import is_same, mentions, plain


class _Refusal(NamedTuple):
    offset: int
    wanted: bytes | None  # None if it is not known, or is not one scalar
    is_whole: bool
    at_start: bool


class Overrulings:
    def __init__(self, format: AnswerFormat) -> None:
        self._format = format
        self._refusals: dict[str, _Refusal] = {}

    def __contains__(self, pointer: str) -> bool:
        return pointer in self._refusals

    def add(
        self, pointer: str, offset: int, wanted: bytes | None, *, is_whole: bool = True, at_start: bool = False
    ) -> None:
        self._refusals.setdefault(pointer, _Refusal(offset, wanted, is_whole, at_start))

    def forget_after(self, offset: int) -> None:
        self._refusals = {pointer: each for pointer, each in self._refusals.items() if each.offset <= offset}

    def differing(self, grammar: Grammar, answer: bytes) -> dict[str, str | None]:
        """Each overruled pointer of the finished answer, with what the model wanted there if that is known."""
        if not self._refusals:
            return {}
        values = JsonValues(grammar, self._format.json_at)
        written = {each.pointer: each.text for each in values.read(answer) if each.ends_value}
        if not values.calls:
            written.setdefault("", answer[len(self._format.open.encode()) :].strip())
        return {
            pointer: None if refusal.wanted is None else plain(refusal.wanted)
            for pointer, refusal in self._refusals.items()
            if pointer in written and not self._is_kept(pointer, refusal, written[pointer])
        }

    def _is_kept(self, pointer: str, refusal: _Refusal, written: bytes) -> bool:
        if refusal.wanted is None:
            return False
        wanted, value = plain(refusal.wanted), plain(written)
        # "The sky is blue" and "12 apples" have the answer in them, but "New York" is not "New".
        may_be_in_words = not pointer and (refusal.at_start or self._format.kind == "choice" or value[-1:].isdigit())
        return (may_be_in_words and mentions(wanted, value)) or is_same(wanted, value, is_whole=refusal.is_whole)
