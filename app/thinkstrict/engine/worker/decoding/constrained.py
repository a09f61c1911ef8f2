"""An answer that is held to a grammar. Each step draws a token; a fault rolls the state back, and a probe forks it."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from grammars import Grammar, find_fault
from grammars.json_values import JsonValues
from thinkstrict.engine.protocol.events import Answer, JobError, Logprob
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.scanner import partial_start
from thinkstrict.engine.worker.decoding import ending
from thinkstrict.engine.worker.decoding.answer import Draw, OpenAnswer
from thinkstrict.engine.worker.decoding.filter import GrammarFilter
from thinkstrict.engine.worker.decoding.forced import Speller
from thinkstrict.engine.worker.decoding.notation import Notation
from thinkstrict.engine.worker.decoding.output import Output
from thinkstrict.engine.worker.decoding.overruled import Overrulings
from thinkstrict.engine.worker.decoding.prefill import pass_prefill
from thinkstrict.engine.worker.decoding.probe import PROBE_TOKENS, Probe, refused_value
from thinkstrict.engine.worker.decoding.redraw import Redraw, Redraws, key_that_is_due
from thinkstrict.engine.worker.decoding.sampling import Logits, keep_only
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.decoding.translation import Translation
from thinkstrict.engine.worker.kv_cache import common_prefix
from thinkstrict.engine.worker.llama.errors import LlamaError
from thinkstrict.engine.worker.llama.matcher import Matcher, Position
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.proposals import Guess
from thinkstrict.engine.worker.trust.rereading import Rereading
from thinkstrict.engine.worker.trust.review import Appraisal, Review

Report = Callable[[int], Logprob] | None


class ConstrainedAnswer(OpenAnswer):
    def __init__(self, job: Job, grammar: Grammar, vocabulary: Vocabulary) -> None:
        super().__init__(job, vocabulary)
        self._grammar = grammar
        self._prefill = job.prefill.encode()
        self._filter = GrammarFilter(self._after_prefill(), job.format, self._ends)
        self._filter.pinned = self._prefill
        self._speller = Speller(vocabulary)
        self._redraws = Redraws(len(self._prefill))
        self._filter.banned = self._redraws.banned
        self._overrulings = Overrulings(job.format)
        self._probe: Probe | None = None
        self._review = Review(job, grammar, job.trust) if job.trust else None
        self._rereading: Rereading | None = None
        self._stray_tag = b""
        untagged = job.format.calls.untagged if job.format.calls and not job.prefill else ()
        self._untagged = {bare.encode(): tagged.encode() for bare, tagged in untagged}
        self._sent = len(self._prefill)  # bytes of the text that have been collected
        self._logprobs_sent = 0

    @property
    def state(self) -> DecodingState:
        return self._filter.state

    @property
    def tokens(self) -> list[int]:
        return self.state.tokens + self._probe.tokens if self._probe else self.state.tokens

    @property
    def length(self) -> int:
        return super().length - (len(self._probe.tokens) if self._probe else 0)

    @property
    def guesses(self) -> int:
        """How many of its tokens the model gave less than half of its probability."""
        return sum(step.chances[0] < 0.5 for step in self._review.trace.steps) if self._review else 0

    def appraise(self) -> Appraisal:
        assert self._review
        return self._review.appraise(self.state, self.overruled)

    def begin(self, *, thought_was_cut: bool) -> None:
        if thought_was_cut and self._job.thinking:
            self._stray_tag = self._job.thinking.close.encode()
        self.end_if_whole()

    def pin(self, start: str) -> None:
        self._filter.pinned = start.encode()

    def advance(self, logits: Logits, draw: Draw, report: Report) -> None:
        if probe := self._probe:
            logits[self._banned] = -np.inf
            if probe.take(None if (likeliest := int(logits.argmax())) in self._ends else likeliest):
                return
            logits, report = self._end_probe(probe), probe.report
        self._restrict(logits, self.tokens)
        own = logits.copy() if self._review else logits  # before anything is pinned or banned
        self._redraws.restrict(logits, self.state, self._ends)
        self._require_pinned(logits)
        wanted = int(logits.argmax())
        if not self._filter.allows(wanted) and self._after_refusal(logits, wanted, report):
            return
        if wanted in self._ends and (calls := self._job.format.calls):
            self._filter.pinned = max(
                self._filter.pinned, bytes(self.state.text) + ending.finish_trigger(self.state, calls), key=len
            )
            self._require_pinned(logits)
        token = self._speller.token(self.state.position)
        if token is None or token in self._ends or logits[token] == -np.inf or not self._filter.allows(token):
            token = self._draw_quoting(logits, draw)
            if self._review and token is not None:
                self._review.trace.record(self.state, own, self._filter, token)
        if token is None:
            self._redraw(self._redraws.after_dead_end(self.state, self._sent))
        elif token in self._ends or not self.state.position.allows(token):
            self._end()
        else:
            if self._grammar.residual or self.state.output.is_guarding:
                self._redraws.record(self.state, logits, token)
            self._logprobs += [report(token)] if report else []
            self._append(token)

    def advance_unasked(self) -> bool:
        if (token := self._forced_key_token()) is not None:
            self._append(token)
        return token is not None

    def forced_in(self, draft: list[Guess]) -> list[int]:
        if not self.state.cursor or not self._is_plain():
            return []
        cursor, places = self.state.cursor.fork(), []
        for place, guess in enumerate(draft):
            if cursor.at_key and guess.amid_forced and (place or self._forced_key_token() is not None):
                places.append(place)
            list(cursor.read(self._vocabulary.pieces[guess.token]))
        return places

    def position(self) -> tuple[Position, bytes] | None:
        owed = b"" if self.state.translation else self._filter.owed
        return None if self._probe else (self.state.position.clone(), owed)

    def reread(self) -> Rereading | None:
        if self._review and not self._rereading:
            legal = GrammarFilter(self.state.rolled_back(0), self._job.format, self._ends)
            self._rereading = Rereading(
                self.state, self._review.trace, legal, lambda logits: self._restrict(logits, legal.state.tokens)
            )
        return self._rereading

    def collect(self, *, last: bool) -> Answer | None:
        state, close = self.state, self._job.format.close.encode()
        if last:
            self.notes = self._redraws.notes()
        elif self._may_change():
            return None
        ready = len(state.text) if last else min(state.output.ready(len(state.text)), partial_start(state.text, close))
        if last and self._review:
            self._conclude(self._review)
        elif ready > self._sent:
            self._unsent += self._decoder.decode(state.output.render(state.text, self._sent, ready))
            self._sent = ready
        count = len(self._logprobs) if last else bisect_right(state.ends, self._sent)
        logprobs, self._logprobs_sent = self._logprobs[self._logprobs_sent : count], max(count, self._logprobs_sent)
        text, self._unsent = self._unsent, ""
        return Answer(text, tuple(logprobs)) if text or logprobs else None

    def _conclude(self, review: Review) -> None:
        sent = self.state.output.render(self.state.text, 0, self._sent)
        second = self._rereading.trace if self._rereading else None
        text, self.fields, self.overruled, notes = review.conclude(
            self.state, sent, self.overruled, second, is_whole=self.finished
        )
        self._unsent += self._decoder.decode(text[len(sent) :])
        self.notes += notes

    def _may_change(self) -> bool:
        """Whether the text may still be taken back, by validation or as an untagged call, or edited by grounding."""
        if not self._sent and any(each.startswith(self.state.text.lstrip()) for each in self._untagged):
            return True
        values = self.state.values
        is_grounded = self._review is not None and self._review.quoting is not None
        return bool(self._grammar.residual or (is_grounded and (values.cursor or values.calls or values.has_answered)))

    def _after_prefill(self) -> DecodingState:
        """The state before the prefill's last token, which is generated again, or else after the whole prefill."""
        try:
            matcher = Matcher.load(self._vocabulary, self._grammar.gbnf)
        except LlamaError as error:
            raise JobError("grammar", str(error)) from None
        values = JsonValues(self._grammar, self._job.format.json_at)
        healed = DecodingState(self._vocabulary, matcher, values, Output(len(self._prefill)))
        state = healed.fork()
        pass_prefill(state, self._prefill)
        if self._owed and state.matcher.next_bytes():
            pass_prefill(healed, self._prefill[: -len(self._owed)])
            state = healed if healed.matcher.clone().feed(self._owed) == len(self._owed) else state
        if state is not healed:  # nothing can follow, or the last token has spare whitespace
            self.opening += self._vocabulary.spell(self._owed)
            self._owed = b""
        if (calls := self._job.format.calls) and calls.parameters:
            specials = frozenset(each.encode() for each in self._vocabulary.specials)
            notation = Notation(calls.parameters, calls.heads, specials)
            state.translation = Translation(self._vocabulary, notation, state.matcher)
        state.set_origin()
        return state

    def _after_refusal(self, logits: Logits, wanted: int, report: Report) -> bool:
        """Called when the likeliest token is illegal. Returns whether that has taken the place of this step."""
        state, format = self.state, self._job.format
        if format.calls and self._filter.can_end():
            if ending.is_done_calling(state):
                self._end()
                return True
            ending.keep_going(state, logits, wanted, self._ends)
        if self._filter.owed:
            return False
        if due := key_that_is_due(state, state.piece(wanted), self._sent):
            self._redraw(due)
            if len(self.state.tokens) < len(state.tokens):
                return True
            self._require_pinned(logits)
            return False
        refused = refused_value(state, format, logits, self._filter.allows)
        if not refused or refused[0].pointer in self._overrulings:
            return False
        place, token = refused
        if place.before is None or self.spare_tokens < PROBE_TOKENS:
            self._overrulings.add(place.pointer, len(state.text), None)
            return False
        self._probe = probe = Probe(state, place, logits, report)
        if not probe.take(None if token in self._ends else token):
            self._end_probe(probe)
            self._require_pinned(logits)
        return self._probe is not None

    def _end_probe(self, probe: Probe) -> Logits:
        """If the grammar takes the wanted value in another spelling, that is pinned."""
        self._probe = None
        state, place = self.state, probe.place
        at_start = len(state.text) <= len(place.before or b"")
        self._overrulings.add(place.pointer, len(state.text), probe.wanted, is_whole=probe.is_whole, at_start=at_start)
        respelled = probe.respelled(state, as_json=place.is_json or self._job.format.kind == "json")
        quoting = self._review and self._review.quoting
        if respelled and (not quoting or quoting.fits(state, respelled[len(state.text) :])):
            self._filter.pinned = respelled
            self._redraws.ban_longer(respelled)
        return probe.logits

    def _require_pinned(self, logits: Logits) -> None:
        """Leaves the tokens that spell the pinned text, in the tokeniser's way up to its last token."""
        if not (owed := self._filter.owed) or len(self.state.text) < len(self._prefill) or self.state.translation:
            return
        vocabulary = self._vocabulary
        longer = vocabulary.starting_with(owed)
        first = vocabulary.encode_markup(owed[:256].decode(errors="ignore"))[:1]
        if not first or not owed.startswith(vocabulary.pieces[first[0]]) or logits[first[0]] == -np.inf:
            first = vocabulary.spell(owed[:32])[:1]
        keep_only(logits, np.array([*first, *longer], dtype=np.intp))

    def _forced_key_token(self) -> int | None:
        cursor = self.state.cursor
        token = self._speller.token(self.state.matcher) if cursor and cursor.at_key and self._is_plain() else None
        if token is None or token in self._ends or token in self._banned or not self.state.matcher.allows(token):
            return None
        return token

    def _is_plain(self) -> bool:
        """Whether a forced key needs no logits. Where keys are optional, they show which one the model wanted."""
        return (
            self._job.logprobs is None
            and not self.state.translation
            and not (
                self._probe or self._filter.owed or self._redraws.restricts(self.state) or self.state.output.is_guarding
            )
        )

    def _draw_quoting(self, logits: Logits, draw: Draw) -> int | None:
        token = self._draw_without_stray_tag(logits, draw)
        quoting = self._review and self._review.quoting
        if not quoting or token is None or token in self._ends or quoting.allows(self.state, token):
            return token
        quoting.restrict(self.state, logits)
        quoted = self._draw_without_stray_tag(logits, draw)
        return token if quoted is None else quoted

    def _draw_without_stray_tag(self, logits: Logits, draw: Draw) -> int | None:
        tag, text = self._stray_tag, self.state.text
        if rests := [tag[size:] for size in range(1, len(tag)) if text.endswith(tag[:size])]:
            wary = logits.copy()
            for rest in rests:
                wary[self._vocabulary.starting_with(rest)] = -np.inf
            if (token := draw(wary, self._filter)) is not None:  # else the grammar demands those very letters
                return token
        return draw(logits, self._filter)

    def _append(self, token: int) -> None:
        state, piece, close = self.state, self._vocabulary.pieces[token], self._job.format.close.encode()
        state.append(token)
        self._speller.passed(piece)
        tag_at = (
            state.text.find(close, max(len(self._prefill), len(state.text) - len(piece) - len(close) + 1))
            if close
            else -1
        )
        if state.repeated_key:
            self._redraw(self._redraws.after_repeated_key(state))
        elif not self._sent and (bare := next(filter(state.text.lstrip().startswith, self._untagged), None)):
            self._redraw(Redraw(self._untagged[bare]))
        elif tag_at >= 0 and (before := state.at(tag_at)).matcher.can_end():
            before.tokens, before.ends = state.tokens, state.ends
            self._filter.state = before
            self._end()
        else:
            self._end_unless_cut_off()

    def end_if_whole(self) -> None:
        if not self.finished and self._filter.can_end() and not self.state.matcher.next_bytes():
            self._end()

    def _end_unless_cut_off(self) -> None:
        """No pass is spent on the end of a whole answer, unless the model may be in mid-word: 25 for 250."""
        is_value = self._job.format.kind in ("json", "choice", "regex") and not self.state.values.calls
        if not (is_value and self.state.text[-1:].isalnum()) or "" in self._overrulings:
            self.end_if_whole()

    def _end(self) -> None:
        state = self.state
        text = state.output.blanked(state.text).decode()
        fault = find_fault(self._grammar, text)
        if fault is None:
            self.finished = True
            self.overruled = self._overrulings.differing(self._grammar, text.encode())
        elif self._grammar.residual:
            self._redraw(self._redraws.after_fault(state, text, fault))
        else:
            raise JobError("residual", f"the answer breaks `{fault.keyword}` at {fault.pointer!r}: {fault.message}")

    def _redraw(self, redraw: Redraw) -> None:
        """Rolls back to where the pinned text and the answer part."""
        shared = redraw.kept or common_prefix(redraw.pinned, self.state.text)
        if not redraw.keeps_the_rest:
            self._overrulings.forget_after(shared)
        if redraw.pointer is not None:
            self._overrulings.add(redraw.pointer, shared, redraw.wanted)
        if shared < len(self.state.text):
            self._filter.state = self.state.rolled_back(shared)
        state = self.state
        self._filter.pinned = max(redraw.pinned, self._prefill, key=len)
        self._speller = Speller(self._vocabulary)
        self._redraws.forget_from(len(state.tokens))
        del self._logprobs[len(state.tokens) :]
        if self._review:
            self._review.trace.forget_from(len(state.text))
