"""The phase in which branches run: side by side in spare slots, or one after another in the sequence's own."""

from collections.abc import Iterable

from thinkstrict.engine.worker.scheduling.sequence import Phase, Sequence
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits


class Scoring(Phase):
    def __init__(self, branches: Iterable[Branch]) -> None:
        self._branches = list(branches)
        self.waiting = [each for each in self._branches if not each.finished]
        self.current: Branch | None = None  # in this sequence's own slot
        self.may_fork = True

    @property
    def finished(self) -> bool:
        return all(each.finished for each in self._branches)

    @property
    def needs_logits(self) -> bool:
        return self.current is not None and not self.current.finished

    def start_next(self, sequence: Sequence) -> Branch:
        self.current = self.waiting.pop(0)
        sequence.rewrite(0, self.current.tokens)
        return self.current

    def fork(self, prompt_tokens: int) -> Sequence:
        """A sequence of its own for the next branch."""
        fork = Sequence([], prompt_tokens, phase := Scoring([self.waiting.pop(0)]))
        phase.start_next(fork)
        return fork

    def recall(self, fork: Sequence) -> None:
        """Takes a branch back, where the KV cache has no room for forks."""
        assert isinstance(fork.phase, Scoring) and fork.phase.current
        self.waiting.insert(0, fork.phase.current)
        self.may_fork = False

    def take(self, sequence: Sequence, logits: Logits | None) -> None:
        assert self.current
        self.current.take(logits)
        sequence.tokens += self.current.tokens[len(sequence.tokens) :]
        sequence.computed_tokens = len(sequence.tokens) - 1

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        assert self.current
        return self.current.ahead(most)
