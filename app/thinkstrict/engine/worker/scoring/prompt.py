"""Gives the log probability of each of a prompt's tokens, as `echo` with `logprobs` asks."""

import math

from thinkstrict.engine.protocol.events import Logprob
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.worker.decoding.logprobs import reporter
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits


class PromptScoring(Branch):
    """If the job has no `logprobs`, the tokens are only spelled."""

    def __init__(self, job: Job, prompt: list[int], vocabulary: Vocabulary) -> None:
        self._prompt, self._pieces, self._alternatives = prompt, vocabulary.pieces, job.logprobs or 0
        self.tokens = prompt[: None if job.logprobs is None else 1]
        self.scores = [Logprob(self._pieces[token], math.nan) for token in self.tokens]
        given = job.prompt[0]
        if vocabulary.adds_bos and not given.tokens and not given.text.encode().startswith(self._pieces[prompt[0]]):
            self.scores[0] = Logprob(b"", math.nan)  # the client did not send it

    @property
    def finished(self) -> bool:
        return len(self.tokens) == len(self._prompt)

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        return self._prompt[len(self.tokens) : min(len(self.tokens) + most, len(self._prompt) - 1)], frozenset()

    def take(self, logits: Logits | None) -> None:
        assert logits is not None
        self.tokens.append(token := self._prompt[len(self.tokens)])
        self.scores.append(reporter(logits, self._alternatives, self._pieces)(token))
