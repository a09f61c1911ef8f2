"""An answer that is held to a grammar, and validated once it is whole."""

import codecs
from collections.abc import Callable

import numpy as np

from grammars import Grammar, find_fault
from thinkstrict.engine.protocol.events import Answer, JobError, Logprob
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.scanner import Scanner
from thinkstrict.engine.worker.decoding.answer import Draw, OpenAnswer
from thinkstrict.engine.worker.decoding.keys import OpenKeys
from thinkstrict.engine.worker.decoding.overruled import Overrulings
from thinkstrict.engine.worker.decoding.prefill import pass_prefill
from thinkstrict.engine.worker.decoding.redraw import Redraws
from thinkstrict.engine.worker.decoding.sampling import Logits, Mask, Tokens
from thinkstrict.engine.worker.decoding.spelling import Speller
from thinkstrict.engine.worker.llama.library import LlamaError
from thinkstrict.engine.worker.llama.matcher import Matcher
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.proposals import Guess


class ConstrainedAnswer(OpenAnswer):
    """It is also the sampler's `TokenFilter`."""

    def __init__(self, job: Job, grammar: Grammar, vocabulary: Vocabulary) -> None:
        super().__init__(job, vocabulary)
        self._grammar = grammar
        self._prefill = job.prefill.encode()
        try:
            self._start = Matcher.load(vocabulary, grammar.gbnf)
        except LlamaError as error:
            raise JobError("grammar", str(error)) from None
        self._pass_prefill()
        self._restart()
        self._redraws = Redraws(vocabulary, len(self._prefill))
        self._overrulings = Overrulings(vocabulary) if job.json and not job.markers else None
        self._stray_tag = b""
        # A model that is done writes its wrapper's end, not end-of-text, so the start of that counts as an end.
        close = job.answer_close.encode()
        starts = (space + close[:size] for space in (b"", b" ", b"\n") for size in range(1, len(close) + 1))
        self._wrapper_starts = {token for start in starts for token in vocabulary.spell(start)[:1]}
        self._closers: Tokens = np.fromiter(self._ends | self._wrapper_starts, dtype=np.intp)
        self._odd = vocabulary.ragged.copy()  # tokens on which the matcher's word is not the last
        self._odd[self._closers] = True

    def begin(self, *, thought_was_cut: bool) -> None:
        if thought_was_cut and self._job.thinking:
            self._stray_tag = self._job.thinking.close.encode()
        self._end_if_whole()

    def advance(self, logits: Logits, draw: Draw, report: Callable[[int], Logprob] | None) -> None:
        self._restrict(logits)
        self._redraws.restrict(logits, self._text, self._ends, b"" if self.tokens else self._owed)
        if self._job.markers and self._can_end() and not self.allows(int(logits.argmax())):
            self._end()  # a model that wants to chat after a tool call is done; the best legal token starts another
            return
        token = self._speller.token(self._matcher)
        watch = None if token is not None and self._keys and self._keys.at_key else self._overrulings
        if token is None or token in self._ends or logits[token] == -np.inf:
            token = self._draw_warily(logits, draw)
        if watch and token != (wanted := int(logits.argmax())) and not self.allows(wanted):
            passed = len(self._text) - (0 if self.tokens else len(self._owed))
            watch.note(logits, self._matcher, bytes(self._text[:passed]))
        if token is None:
            self._cut(self._redraws.after_dead_end(bytes(self._text)))
        elif token in self._ends or not self._matcher.accept(token):
            self._end()
        else:
            self._append(token)
            if report:
                self._logprobs.append(report(token))
            self._end_if_whole()

    def advance_unasked(self) -> bool:
        token = self._settled_token()
        if token is None:
            return False
        self._matcher.accept(token)
        self._append(token)
        self._end_if_whole()
        return True

    def settled_in(self, draft: list[Guess]) -> list[int]:
        if not self._keys or not self._is_plain():
            return []
        keys, places = self._keys.copy(), []
        for place, guess in enumerate(draft):
            if keys.at_key and guess.amid_forced and (place or self._settled_token() is not None):
                places.append(place)
            keys.read(self._vocabulary.pieces[guess.token])
        return places

    def collect(self, *, last: bool) -> Answer | None:
        if last:
            self._unsent += self._wrapper.flush()
            self.notes = self._redraws.notes()
        # While a residual keyword may still fail, any part of the answer may be taken back.
        return super().collect(last=last) if last or not self._grammar.residual else None

    def position(self) -> Matcher:
        return self._matcher.clone()

    def allows(self, token: int) -> bool:
        verdict = self._matcher.allows(token)
        return self._review(token, verdict) if self._odd[token] or self._half_character() else verdict

    def allowed(self, tokens: Tokens) -> Mask:
        verdicts = self._matcher.allowed(tokens)
        for place in range(len(tokens)) if self._half_character() else np.flatnonzero(self._odd[tokens]):
            verdicts[place] = self._review(int(tokens[place]), bool(verdicts[place]))
        return verdicts

    def plausible(self) -> Mask:
        first = np.zeros(256, dtype=np.bool_)
        first[list(self._matcher.next_bytes())] = True
        mask = first.take(self._vocabulary.first_bytes)
        mask[self._closers] = True
        return mask

    def _settled_token(self) -> int | None:
        token = self._speller.token(self._matcher) if self._keys and self._keys.at_key and self._is_plain() else None
        if token is None or token in self._ends or token in self._banned or not self._matcher.allows(token):
            return None
        return token

    def _is_plain(self) -> bool:
        """Whether a forced key is all that there is to the next steps."""
        healing = self._owed and not self.tokens
        return self._job.logprobs is None and not (self._job.markers or healing or self._redraws.active)

    def _review(self, token: int, verdict: bool) -> bool:
        if token in self._ends or (token in self._wrapper_starts and not verdict):
            return self._can_end()
        return verdict and _is_utf8(self._half_character() + self._vocabulary.pieces[token])

    def _half_character(self) -> bytes:
        return self._decoder.getstate()[0]

    def _can_end(self) -> bool:
        if self._half_character() or (self._owed and not self.tokens) or not self._matcher.can_end():
            return False
        return not self._job.prose or bool(self._text.strip())

    def _pass_prefill(self) -> None:
        whole = self._start.clone()
        pass_prefill(whole, self._prefill, json=self._job.json)
        if self._owed and whole.next_bytes():
            pass_prefill(self._start, self._prefill[: -len(self._owed)], json=self._job.json)
            if self._start.clone().feed(self._owed) == len(self._owed):
                return
        # Nothing can follow, or the last token holds spare whitespace: the join is left as it is.
        self.opening += self._vocabulary.spell(self._owed)
        self._start, self._owed = whole, b""

    def _restart(self) -> None:
        """Goes to the end of the prefill."""
        self.tokens, self._unsent = [], ""
        self._text = bytearray(self._prefill)
        self._matcher = self._start.clone()
        self._speller = Speller(self._vocabulary)
        self._keys = OpenKeys(self._prefill) if self._job.json else None
        self._wrapper = Scanner([self._job.answer_close])
        self._decoder.reset()

    def _draw_warily(self, logits: Logits, draw: Draw) -> int | None:
        """Avoids finishing a stray closing tag, or a repeated key."""
        tag = self._stray_tag
        rests = [tag[size:] for size in range(1, len(tag)) if self._text.endswith(tag[:size])]
        rests += self._keys.repeats() if self._keys else ()
        if rests:
            wary = logits.copy()
            for rest in rests:
                wary[self._vocabulary.starting_with(rest if self.tokens else self._owed + rest)] = -np.inf
            if (token := draw(wary, self)) is not None:  # else the grammar demands those very letters
                return token
        return draw(logits, self)

    def _append(self, token: int) -> None:
        data = self._new_bytes(token)
        self.tokens.append(token)
        self._speller.passed(self._vocabulary.pieces[token])
        self._text += data
        if self._keys:
            self._keys.read(data)
        clear, wrapper, after = self._wrapper.push(self._decoder.decode(data))
        self._unsent += clear
        if wrapper is not None:
            before = bytes(self._text[: self._text.rindex(wrapper.encode())])
            position, written = self._start.clone(), before[len(self._prefill) - len(self._owed) :]
            if position.feed(written) == len(written) and position.can_end():
                self._text[:] = before
                self._end()
            else:
                self._unsent += wrapper + after

    def _end_if_whole(self) -> None:
        """Where nothing but the end can follow, no pass is spent on asking the model for it."""
        if not self.finished and self._can_end() and not self._matcher.next_bytes():
            self._end()

    def _end(self) -> None:
        text = self._text.decode()
        fault = find_fault(self._grammar, text)
        if fault is None:
            self.finished = True
            self.overruled = self._overrulings.pointers(bytes(self._text)) if self._overrulings else ()
        elif self._grammar.residual:
            self._cut(self._redraws.after_fault(text, fault))
        else:
            raise JobError("residual", f"the answer breaks `{fault.keyword}` at {fault.pointer!r}: {fault.message}")

    def _cut(self, length: int) -> None:
        """Takes tokens back until the text has at most this many bytes."""
        tokens = self.tokens
        self._restart()
        for token in tokens:
            if len(self._text) + len(self._new_bytes(token)) > length:
                break
            self._matcher.accept(token)
            self._append(token)
        del self._logprobs[len(self.tokens) :]
        if self._overrulings:
            self._overrulings.cut(len(self._text))


def _is_utf8(data: bytes) -> bool:
    """Whether these bytes begin valid text. The matcher lets overlong forms through, and stops reading at a NUL."""
    try:
        codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return False
    return b"\0" not in data
