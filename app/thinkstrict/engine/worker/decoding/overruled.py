"""Finds out what the model wanted wherever it was refused, and says at the end which of those values differ."""

from collections.abc import Callable
from typing import NamedTuple

from grammars import Grammar
from grammars.json_values import JsonValues
from thinkstrict.engine.protocol.format import AnswerFormat
from thinkstrict.engine.worker.decoding.filter import GrammarFilter
from thinkstrict.engine.worker.decoding.logprobs import Report
from thinkstrict.engine.worker.decoding.probe import PROBE_TOKENS, Probe
from thinkstrict.engine.worker.decoding.redraw import Redraw
from thinkstrict.engine.worker.decoding.refusals import refused_value
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.tokens import Logits, common_prefix
from thinkstrict.trust.spellings import is_same, mentions, text_of


class _Refusal(NamedTuple):
    offset: int
    wanted: bytes | None  # None if it is not known, or is not one scalar
    is_whole: bool = True
    at_start: bool = False


class Overrulings:
    def __init__(
        self, legal: GrammarFilter, format: AnswerFormat, fits: Callable[[DecodingState, bytes], bool]
    ) -> None:
        """`fits` says whether some more text may be pinned, as far as grounding goes."""
        self._legal, self._format, self._fits = legal, format, fits
        self._refusals: dict[str, _Refusal] = {}
        self._probed_at = -1
        self.probe: Probe | None = None  # while the model writes what it wanted

    def __contains__(self, pointer: str) -> bool:
        return pointer in self._refusals

    def add(self, pointer: str, offset: int, wanted: bytes | None) -> None:
        self._refusals.setdefault(pointer, _Refusal(offset, wanted))

    def forget_after(self, offset: int) -> None:
        self._refusals = {pointer: each for pointer, each in self._refusals.items() if each.offset <= offset}

    def forget_if_kept(self, pointer: str, written: bytes) -> None:
        """Before a value is replaced: a refusal that only changed its spelling says nothing of the next one."""
        if (refusal := self._refusals.get(pointer)) and self._is_kept(pointer, refusal, written):
            del self._refusals[pointer]

    def notice(self, logits: Logits, report: Report, spare_tokens: int) -> None:
        """Called when the likeliest token is illegal. It starts a probe if that is about a value."""
        state = self._legal.state
        refused = refused_value(state, self._format, logits, self._legal.allows)
        if not refused or refused[0].pointer in self or len(state.text) == self._probed_at:
            return
        place, token = refused
        if place.before is None or spare_tokens < PROBE_TOKENS:
            self.add(place.pointer, len(state.text), None)
            return
        self.probe = Probe(state, place, logits, report, spare_tokens)
        self.go_on(token, sent=len(state.text))

    def go_on(self, token: int, sent: int) -> Redraw | None:
        """Gives the probe its next token. At its end, the wanted value is pinned if the grammar takes any spelling.

        Where that spelling parts from the text, after what has been `sent`, the answer has to go back.
        """
        probe, state = self.probe, self._legal.state
        assert probe
        close = self._format.close.encode()
        is_end = token in self._legal.ends or (close and state.vocabulary.pieces[token].startswith(close))
        if probe.take(None if is_end else token):
            return None
        self.probe, self._probed_at = None, len(state.text)
        if (wanted := probe.wanted) is None:  # it differs in form alone, as far as can be seen
            return None
        at_start = len(state.text) <= len(probe.place.before or b"")
        self._refusals[probe.place.pointer] = _Refusal(len(state.text), wanted, probe.is_whole, at_start)
        as_json = probe.place.is_json or self._format.kind == "json"
        respelled = probe.respelled(state, as_json=as_json, sent=sent)
        if not (pinned := respelled or probe.year_first(state, as_json=as_json, sent=sent)):
            return None
        shared = common_prefix(pinned, state.text)
        if shared < len(state.text):
            may_go_back = self._fits(state.at(shared), pinned[shared:])
            return Redraw(pinned, keeps_the_rest=True, ends_value=bool(respelled)) if may_go_back else None
        if self._fits(state, pinned[shared:]):
            self._legal.steering.pin(pinned, ends_value=bool(respelled))
        return None

    def differing(self, grammar: Grammar, answer: bytes) -> dict[str, str | None]:
        """Each overruled pointer of the finished answer, with what the model wanted there if that is known."""
        if not self._refusals:
            return {}
        values = JsonValues(grammar, self._format.json_at)
        written = {each.pointer: each.text for each in values.read(answer) if each.ends_value}
        if not values.calls:
            written.setdefault("", answer[len(self._format.open.encode()) :].strip())
        return {
            pointer: None if refusal.wanted is None else text_of(refusal.wanted)
            for pointer, refusal in self._refusals.items()
            if pointer in written and not self._is_kept(pointer, refusal, written[pointer])
        }

    def _is_kept(self, pointer: str, refusal: _Refusal, written: bytes) -> bool:
        if refusal.wanted is None:
            return False
        wanted, value = text_of(refusal.wanted), text_of(written)
        # "The sky is blue" and "12 apples" have the answer in them, but "New York" is not "New".
        may_be_in_words = not pointer and (refusal.at_start or self._format.kind == "choice" or value[-1:].isdigit())
        if may_be_in_words and mentions(wanted, value):
            return True
        return is_same(refusal.wanted, written, is_whole=refusal.is_whole)
