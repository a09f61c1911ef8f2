"""Makes the model give a value for each field that it left absent. If the sources have it, it was overlooked."""

import itertools
import json
import re
from collections.abc import Iterator

from grammars.cursor import WHITESPACE, below, string_value
from thinkstrict.engine.worker.decoding import tracing
from thinkstrict.engine.worker.decoding.constrained import ConstrainedAnswer
from thinkstrict.engine.worker.decoding.sampling import likeliest_legal
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.chances import Trace
from thinkstrict.trust.values import Value

_MOST_PROBES = 32
_MOST_TOKENS = 12
_NO_VALUES = (b"n", b'""', b" n", b' ""')


class AbsenceProbe(Branch):
    def __init__(self, prompt: list[int], answer: ConstrainedAnswer, pointer: str, state: DecodingState) -> None:
        """`prompt` ends where the answer starts, and `state` is just before the value."""
        self.pointer, self.tokens, self.trace = pointer, prompt + state.tokens, Trace()
        self._answer, self._legal = answer, answer.filter_at(state)
        self._legal.steering.ban(bytes(state.text) + each for each in _NO_VALUES)
        self._start, self._left = len(state.text), _MOST_TOKENS

    @property
    def finished(self) -> bool:
        return not self._left

    @property
    def text(self) -> bytes:
        """The answer up to the end of the value. A string that was cut is closed after its last whole word."""
        state = self._legal.state
        if not (state.cursor and state.cursor.pending == "string"):
            return bytes(state.text) + b" "
        begun = string_value(state.cursor.pending_text)
        before = state.text[: -len(state.cursor.pending_text)]
        return bytes(before) + json.dumps(re.sub(r"(?<=\S)\s+\S*\Z", "", begun), ensure_ascii=False).encode(
            errors="replace"
        )

    def take(self, logits: Logits | None) -> None:
        assert logits is not None
        legal, state = self._legal, self._legal.state
        self._answer.restrict(logits := logits.copy(), state.tokens)
        legal.steering.restrict(logits, state, legal.ends)
        self._left -= 1
        for token in likeliest_legal(logits, 1, 1.0, legal).tolist():
            tracing.record(self.trace, logits, legal, token)
            self.tokens.append(token)
            if state.append(token) and (cursor := state.cursor):
                has_begun = state.text[self._start :].strip(WHITESPACE)
                if cursor.pointer == self.pointer and (cursor.pending or not has_begun):
                    return
        self._left = 0


def absence_probes(prompt: list[int], answer: ConstrainedAnswer, roots: list[Value], room: int) -> list[AbsenceProbe]:
    """`roots` are the answer's values as it was written, and `room` is the most tokens that a probe may have.

    The latest comes first, so that one slot can run them all by only going back.
    """
    places = sorted(_places(bytes(answer.state.text), roots), key=lambda each: each[1])
    probes = list(itertools.islice(_probes(prompt, answer, places), _MOST_PROBES))
    return [each for each in reversed(probes) if len(each.tokens) + _MOST_TOKENS <= room]


def _places(text: bytes, roots: list[Value]) -> Iterator[tuple[str, int, bytes]]:
    """For each absent member: its pointer, how much of the text stays, and what then leads to its value."""
    for holder in (each for root in roots for each in root.walk()):
        members = holder.members or []
        for each in members:
            if each.is_absent and isinstance(each.step, str):
                yield each.pointer, text.rindex(b":", 0, each.start) + 1, b""
        for key in holder.left_out:
            lead = json.dumps(key, ensure_ascii=False).encode(errors="replace") + b":"
            end, comma = (members[-1].end, b", ") if members else (holder.start + 1, b"")
            yield below(holder.pointer, key), end, comma + lead


def _probes(
    prompt: list[int], answer: ConstrainedAnswer, places: list[tuple[str, int, bytes]]
) -> Iterator[AbsenceProbe]:
    """It walks through the answer once. Under a translation a key has markup of its own, so none is added."""
    written, walker = answer.state, answer.state.rolled_back(0)
    for pointer, kept, lead in places:
        while (count := len(walker.tokens)) < len(written.tokens) and written.ends[count] <= kept:
            walker.append(written.tokens[count])
        rest = bytes(written.text[len(walker.text) : kept]) + lead
        if len(walker.text) > kept or (rest and written.translation):
            continue
        state = walker.fork()
        if all(map(state.append, state.vocabulary.encode_text(rest.decode(errors="ignore")) if rest else ())):
            yield AbsenceProbe(prompt, answer, pointer, state)
