"""Lets the model write one refused value freely, to find out what it wanted. The answer then goes on from where it was.

A refusal alone says little: after `"total": ` the model may want `"19.99"`, which is the same number, or `"unknown"`.
"""

import re

from thinkstrict.engine.worker.decoding.logprobs import Report
from thinkstrict.engine.worker.decoding.refusals import Place
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.tokens import Logits, common_prefix
from thinkstrict.trust.spellings import dates_in, respellings, text_of, unwrapped

PROBE_TOKENS = 16
_WRAPPED_TOKENS = 48  # for a whole answer that begins with a code fence or a wrapping object
_TOKENS_PAST_THE_END = 4  # enough to show whether a value that could have ended goes on
_BARE_NUMBER = re.compile(rb'[^"\s]*\d')
#: A number goes on through spaces, as in `130 + 20`, and in an object also through the comma of `1,237`.
_END_OF_NUMBER = {True: re.compile(rb"[]}\n#]|/[/*]|,(?=\D)"), False: re.compile(rb"[]}\n#,]|/[/*]")}


class Probe:
    """The model's own, greedy, spelling of one value. The step that it interrupts is kept, to be taken afterwards."""

    def __init__(self, state: DecodingState, place: Place, logits: Logits, report: Report, spare_tokens: int) -> None:
        assert place.before is not None
        self.place, self.logits, self.report = place, logits, report
        self.tokens: list[int] = []
        self.wanted: bytes | None = b""  # None if a whole answer has shown no single value
        self.is_whole = False
        self._read = state.free_reader()
        self._values = state.values.fork()
        self._text = bytes(state.text)
        self._begun = begun = self._text[len(place.before) :]
        self._number_at = len(place.before) if _BARE_NUMBER.match(begun) else None
        self._most = _TOKENS_PAST_THE_END if begun and state.matcher.can_end() else PROBE_TOKENS
        self._most_wrapped = min(_WRAPPED_TOKENS, spare_tokens)
        self._follow(b"")

    def take(self, token: int | None) -> bool:
        """Returns whether the probe goes on. None is the end of the model's text."""
        if token is None or (piece := self._read(token)) is None:
            self.is_whole = True
            return False
        self.tokens.append(token)
        self._follow(piece)
        return not self.is_whole and len(self.tokens) < self._most

    def respelled(self, state: DecodingState, *, as_json: bool, sent: int) -> bytes | None:
        """The answer up to the end of the wanted value, in a spelling that the grammar takes, if there is one.

        It may take back what is written of the value, as the `86,` of `86,55`, unless that has been `sent`.
        """
        for spelling in respellings(self.wanted, as_json=as_json) if self.wanted and self.is_whole else ():
            if not (ahead := self._after(state, spelling, sent)):
                continue
            if set(ahead.next_bytes()) & set(b",]}") if self.place.is_json else ahead.can_end():
                return (self.place.before or b"") + spelling
        return None

    def year_first(self, state: DecodingState, *, as_json: bool, sent: int) -> bytes | None:
        """The answer up to the year of a date such as 06.12.2018. The model was told which comes first, and goes on.

        A date such as 10-05-17 may also have its year first, so that is given only its century.
        """
        wanted = text_of(self.wanted) if self.wanted and self.is_whole else ""
        known = len("2018-" if wanted[-4:].isdigit() else "20")
        begun = (b'"' if as_json else b"") + dates[0][:known].encode() if (dates := dates_in(wanted)) else b""
        return (self.place.before or b"") + begun if begun and self._after(state, begun, sent) else None

    def _after(self, state: DecodingState, spelling: bytes, sent: int) -> Matcher | None:
        text = (self.place.before or b"") + spelling
        if (shared := common_prefix(text, state.text)) < len(state.text):
            if shared < sent:
                return None
            state = state.at(shared)
        ahead = state.matcher.clone()
        return ahead if ahead.feed(text[shared:]) == len(text) - shared else None

    def _follow(self, piece: bytes) -> None:
        self._text += piece
        if self.place.is_json:
            self._follow_member(piece)
            return
        text = self._text[len(self.place.before or b"") :].lstrip()
        if self._begun:
            line, ended, _ = text.partition(b"\n")
            self.wanted, self.is_whole = line.strip(), bool(ended)
        elif text:
            self.wanted, self.is_whole = unwrapped(text)
            self._most = self._most_wrapped if self.wanted is None else self._most

    def _follow_member(self, piece: bytes) -> None:
        cursor = self._values.cursor
        for lexeme in self._values.read(piece) if self._number_at is None else ():
            if lexeme.pointer == self.place.pointer and lexeme.role in ("string", "scalar", "open"):
                if not _BARE_NUMBER.match(lexeme.text):
                    self.wanted, self.is_whole = lexeme.text, True
                    return
                self._number_at = lexeme.start
                break
        if self._number_at is None:
            self.wanted = cursor.pending_text.strip() if cursor else b""
            return
        is_in_object = bool(cursor and cursor.containers and cursor.containers[-1].is_object)
        end = _END_OF_NUMBER[is_in_object].search(self._text, self._number_at)
        self.wanted, self.is_whole = self._text[self._number_at : end.start() if end else None].strip(), bool(end)
