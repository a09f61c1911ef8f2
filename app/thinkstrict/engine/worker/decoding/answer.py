"""The interface of an answer that is being written, and the answer that has no grammar."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from thinkstrict.engine.protocol.events import Answer, Logprob
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.scanner import Scanner
from thinkstrict.engine.worker.decoding.logprobs import Report
from thinkstrict.engine.worker.decoding.option_tree import OptionTree
from thinkstrict.engine.worker.decoding.prefill import heal, require_prefix
from thinkstrict.engine.worker.decoding.sampling import TokenFilter
from thinkstrict.engine.worker.llama.matcher import Position
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.proposals import Guess
from thinkstrict.engine.worker.tokens import Logits, Tokens

Draw = Callable[[Logits, TokenFilter | None], int | None]


class OpenAnswer(ABC):
    """An answer being written. `opening` and then `tokens` are what the model sees of it."""

    def __init__(self, job: Job, vocabulary: Vocabulary) -> None:
        self._job = job
        self._vocabulary = vocabulary
        self._ends = vocabulary.ends | ({vocabulary.specials.get(job.format.close, vocabulary.end)})
        markup = frozenset(vocabulary.specials_in([job.format.calls.markup] if job.format.calls else []) - self._ends)
        banned = (vocabulary.controls | vocabulary.specials_in(job.tags)) - self._ends - markup
        self._banned: Tokens = np.fromiter(banned | vocabulary.suppressed, dtype=np.intp)
        prefilled, self._owed = heal(vocabulary, job.prefill, markup)
        self.opening = (vocabulary.encode_text(job.format.lead) if job.format.lead else []) + prefilled
        self.spare_tokens = 0  # how many more the model may be given for a moment, and then have taken back
        self.finished = False
        self.stop: str | None = None
        self.overruled: dict[str, str | None] = {}

    @property
    @abstractmethod
    def tokens(self) -> list[int]: ...

    @property
    def length(self) -> int:
        """How many tokens count against `max_tokens`: not one that only repeats the prefill's last token."""
        return len(self.tokens) - (bool(self.tokens) and self._vocabulary.pieces[self.tokens[0]] == self._owed)

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    @property
    def undecided(self) -> OptionTree | None:
        """A value that has just ended, and may have to give way to another option once its tree has been read."""
        return None

    @abstractmethod
    def begin(self, *, thought_was_cut: bool, start: str = "") -> None:
        """A model whose thought was cut tends to think on and close again, so the closing tag is then kept out.

        `start` is the text that a constrained answer must begin with.
        """

    @abstractmethod
    def advance(self, logits: Logits, draw: Draw, report: Report) -> None:
        """Chooses the next token. The answer may end instead, or take tokens back."""

    def end_if_whole(self) -> None:
        """Finishes an answer to which the grammar can add nothing."""
        return

    def advance_unasked(self) -> bool:
        """Writes the next token without logits, if the grammar forces it."""
        return False

    def forced_in(self, draft: list[Guess]) -> list[int]:
        """The places in a draft at which `advance_unasked` is likely to succeed. Place 0 only if it will."""
        return []

    def position(self) -> tuple[Position, bytes] | None:
        """A copy of the matcher to try a draft on, and any text that is sure to come next. None in free text."""
        return None

    @abstractmethod
    def collect(self) -> Answer | None:
        """The text that may be shown and has not been yet."""

    @abstractmethod
    def collect_rest(self, edited: bytes | None = None) -> Answer | None:
        """All that is left, once the answer has ended. Grounding may have `edited` the whole of it."""

    def restrict(self, logits: Logits, written: list[int]) -> None:
        logits[self._banned] = -np.inf
        if not written:
            require_prefix(self._vocabulary, logits, self._owed)


class FreeAnswer(OpenAnswer):
    def __init__(self, job: Job, vocabulary: Vocabulary) -> None:
        super().__init__(job, vocabulary)
        self._blank = job.format.kind == "prose" and not job.prefill
        self._stops = Scanner([*job.stop, job.format.close])
        self._stray_tags = Scanner([])
        self._tokens: list[int] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unsent = ""
        self._logprobs: list[Logprob] = []

    @property
    def tokens(self) -> list[int]:
        return self._tokens

    def begin(self, *, thought_was_cut: bool, start: str = "") -> None:
        if self._job.thinking and (thought_was_cut or self._job.thinking.close not in self._vocabulary.specials):
            self._stray_tags = Scanner([self._job.thinking.close])

    def advance(self, logits: Logits, draw: Draw, report: Report) -> None:
        self.restrict(logits, self.tokens)
        if self._blank:
            logits[list(self._ends)] = -np.inf
        token = draw(logits, None)
        if token is None or token in self._ends:
            if token is not None and report and self._job.echo:  # a scorer drops the last entry, as not the prompt's
                self._logprobs.append(replace(report(token), piece=b""))
            self.finished = True
            return
        text = self._decoder.decode(self._vocabulary.pieces[token][0 if self.tokens else len(self._owed) :])
        self._tokens.append(token)
        if report:
            self._logprobs.append(report(token))
        while text:
            clear, _, text = self._stray_tags.push(text)
            self._write(clear)

    def collect(self) -> Answer | None:
        return self._event() if self._unsent else None

    def collect_rest(self, edited: bytes | None = None) -> Answer | None:
        self._write(self._stray_tags.flush())
        self._unsent += self._stops.flush()
        return self._event() if self._unsent or self._logprobs else None

    def _event(self) -> Answer:
        event = Answer(self._unsent, tuple(self._logprobs))
        self._unsent, self._logprobs = "", []
        return event

    def _write(self, text: str) -> None:
        if self._blank:
            text = text.lstrip()
            self._blank = not text
        if self.stop is None:
            clear, self.stop, _ = self._stops.push(text)
            self._unsent += clear
            self.finished = self.finished or self.stop is not None
