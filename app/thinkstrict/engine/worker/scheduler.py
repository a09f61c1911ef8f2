"""Continuous batching: plan a batch from the live sequences and the waiting prompts, run it, apply the logits."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from thinkstrict.engine.protocol.events import Accepted, Event, Failed, JobError
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.worker.backend import Backend, Span
from thinkstrict.engine.worker.cpu_budget import Turns
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.kv_cache import Cache, common_prefix
from thinkstrict.engine.worker.sequence import Sequence
from thinkstrict.engine.worker.speculation.acceptance import Odds
from thinkstrict.engine.worker.speculation.widths import share_out

_HEADROOM = 256  # a job starts when its prompt and this much of its reply fit
_DRAFT_EVERY = 0.08  # seconds. Where a pass is quicker, looking for a draft at each would cost more than it saves
_WORTH_WAITING = 32  # tokens of a prefix that another job is about to put in the cache

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, backend: Backend, parallel: int, emit: Callable[[int, Event], None]) -> None:
        self._backend = backend
        self._parallel = parallel
        self._emit = emit
        self._cache = Cache(backend)
        self._odds = Odds()
        self.turns = Turns()
        self._sequences: dict[int, Sequence] = {}  # by job id, oldest first
        self._slots: dict[int, int] = {}  # of those that are running
        self._borrowed: dict[int, tuple[int, int]] = {}  # whose cells a job shares, and how many
        self._crowded = False  # one had to give way, so none starts until another has ended

    @property
    def busy(self) -> bool:
        return bool(self._sequences)

    @property
    def running(self) -> list[int]:
        return list(self._slots)

    def submit(self, job_id: int, job: Job) -> None:
        with self._attending(job_id):
            if job.count_only:
                self._emit(job_id, Accepted(Sequence(job, self._backend.vocabulary, sys.maxsize).prompt_tokens))
                return
            self._sequences[job_id] = sequence = Sequence(job, self._backend.vocabulary, self._backend.info.context)
            self._emit(job_id, Accepted(sequence.prompt_tokens))
            self._draft(sequence)

    def answer_now(self, job_id: int) -> None:
        if job_id in self._sequences:
            with self._attending(job_id):
                self._sequences[job_id].end_thought("request")
                self._draft(self._sequences[job_id])

    def abandon(self, job_id: int, failure: Failed) -> None:
        """Goes on after a step that was left in this job's turn. The other jobs' part of that pass is run again."""
        for slot in self._slots.values():
            held = self._cache.held[slot]
            del held[self._backend.truncate(slot, len(held)) :]
        self._emit(job_id, failure)
        self.remove(job_id)

    def remove(self, job_id: int) -> None:
        self.turns.forget(job_id)
        if self._sequences.pop(job_id, None) and job_id in self._slots:
            self._vacate(job_id)
            self._crowded = False

    def admit(self) -> None:
        """Gives slots to waiting jobs, in their order, while there is room."""
        if len(self._slots) >= min(self._parallel, len(self._sequences)) or (self._crowded and self._slots):
            return
        for job_id, sequence in self._sequences.items():
            if job_id in self._slots:
                continue
            source, cached = self._cache.best_prefix(sequence.tokens)
            lender = next((other for other, slot in self._slots.items() if slot == source), None)
            if self._slots and not self._fits(sequence, cached if lender is not None else 0):
                return
            if self._prefix_is_coming(sequence, cached):
                continue
            self._slots[job_id] = slot = self._cache.claim(sequence.tokens)
            sequence.admit(len(self._cache.held[slot]))
            if lender is not None:
                self._borrowed[job_id] = (lender, sequence.fed)
            if len(self._slots) == self._parallel:
                return

    def step(self) -> None:
        plan = self._plan()
        if not plan:
            return
        drafted = self._with_drafts(plan)
        if drafted and (logits := self._backend.run(list(drafted.values()))):
            plan = drafted
        elif not (logits := self._backend.run(list(plan.values()))):
            self._make_room()
            return
        for (job_id, span), rows in zip(plan.items(), logits, strict=True):
            self._apply(job_id, span, rows)

    def _plan(self) -> dict[int, Span]:
        plan = {}
        spare = max(self._backend.chunk - len(self._slots), 1)
        for job_id, slot in self._slots.items():
            sequence = self._sequences[job_id]
            sequence.fed = fed = self._cache.truncate(slot, sequence.fed)
            tokens = sequence.tokens[fed : fed + 1 + spare]
            whole = fed + len(tokens) == len(sequence.tokens)
            if whole or spare:
                plan[job_id] = Span(slot, fed, tokens, outputs=int(whole))
                spare -= len(tokens) - 1
        return plan

    def _with_drafts(self, plan: dict[int, Span]) -> dict[int, Span] | None:
        writing = {job_id: self._sequences[job_id] for job_id, span in plan.items() if span.outputs}
        chances = {
            job_id: [self._odds.of(guess.kind) for guess in sequence.drafter.guesses]
            for job_id, sequence in writing.items()
            if sequence.job.draft
        }
        width = sum(len(span.tokens) for span in plan.values())
        if not chances or not self._backend.costs or (width == 1 and not any(chances.values())):
            return None
        shares = share_out(chances, width, len(writing), self._backend.costs)
        drafted = dict(plan)
        for job_id, count in shares.items():
            span = plan[job_id]
            guesses = writing[job_id].drafter.guesses[:count]
            tokens = [guess.token for guess in guesses] + span.tokens[-1:] * (count - len(guesses))
            unread = frozenset([*writing[job_id].settled, *range(len(guesses) + 1, count + 1)])
            drafted[job_id] = Span(span.slot, span.position, span.tokens + tokens, 1 + count, unread)
        return drafted if shares else None

    def _draft(self, sequence: Sequence) -> None:
        if self._backend.costs and sequence.job.draft and not sequence.finished:
            sequence.write_draft(rest=int(_DRAFT_EVERY / self._backend.costs.of(1)))

    def _apply(self, job_id: int, span: Span, rows: list[Logits | None]) -> None:
        self._cache.held[span.slot] += span.tokens
        with self._attending(job_id):
            sequence = self._sequences[job_id]
            sequence.fed += len(span.tokens) - max(span.outputs - 1, 0)
            if rows:
                sequence.verify(rows, self._odds)
                self._draft(sequence)

    def _fits(self, sequence: Sequence, shared: int) -> bool:
        running = [self._sequences[job_id] for job_id in self._slots]
        shared += sum(count for lender, count in self._borrowed.values() if lender in self._slots)
        needed = sum(len(each.tokens) + min(each.max_tokens, _HEADROOM) for each in [*running, sequence])
        return needed - shared <= self._backend.info.context

    def _prefix_is_coming(self, sequence: Sequence, cached: int) -> bool:
        others = (self._sequences[job_id] for job_id in self._slots)
        return any(
            other.fed < other.prompt_tokens
            and common_prefix(other.tokens[: other.prompt_tokens], sequence.tokens) >= cached + _WORTH_WAITING
            for other in others
        )

    def _make_room(self) -> None:
        """Drops an idle prefix, or else sends the youngest job back to wait. Its tokens are fed again later."""
        if self._cache.evict():
            return
        youngest = max(self._slots)
        if len(self._slots) == 1:
            with self._attending(youngest):
                raise JobError("context", "the cache has no room for this request; serve with a larger --ctx")
            return
        self._vacate(youngest)
        self._crowded = True

    def _vacate(self, job_id: int) -> None:
        self._cache.release(self._slots.pop(job_id))
        self._borrowed.pop(job_id, None)

    @contextmanager
    def _attending(self, job_id: int) -> Iterator[None]:
        """Passes on what a job has to say. Whatever goes wrong in it ends that job alone."""
        failure = None
        try:
            with self.turns.of(job_id):
                yield
        except JobError as error:
            failure = error.event
        except Exception as error:
            log.exception("a job failed")
            failure = Failed("internal", f"the engine failed on this request: {error!r}")
        if sequence := self._sequences.get(job_id):
            for event in sequence.events:
                self._emit(job_id, event)
            sequence.events.clear()
        if failure:
            self._emit(job_id, failure)
        if failure or (sequence and sequence.finished):
            self.remove(job_id)
