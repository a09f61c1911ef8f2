"""Gives the log probability of each of a prompt's tokens, as `echo` with `logprobs` asks."""

import math

from thinkstrict.engine.protocol.events import Logprob
from thinkstrict.engine.worker.decoding.logprobs import reporter
from thinkstrict.engine.worker.decoding.sampling import Logits


class PromptScoring:
    """The scheduler feeds it as it does a `Rereading`. With no `alternatives`, the tokens are only spelled."""

    def __init__(self, tokens: list[int], pieces: list[bytes], alternatives: int | None, *, hides_first: bool) -> None:
        self._tokens, self._pieces, self._alternatives = tokens, pieces, alternatives or 0
        unscored = tokens if alternatives is None else tokens[:1]
        self.scores = [Logprob(pieces[token], math.nan) for token in unscored]
        if hides_first:
            self.scores[0] = Logprob(b"", math.nan)

    @property
    def finished(self) -> bool:
        return len(self.scores) == len(self._tokens)

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        return self._tokens[len(self.scores) : min(len(self.scores) + most, len(self._tokens) - 1)], frozenset()

    def take(self, logits: Logits | None) -> int:
        assert logits is not None
        token = self._tokens[len(self.scores)]
        self.scores.append(reporter(logits, self._alternatives, self._pieces)(token))
        return token
