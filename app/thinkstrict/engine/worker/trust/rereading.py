"""Runs a finished answer through the model again, after an empty thought.

After a thought, an answer's probabilities are all near 1, since it copies what the thought said, right or wrong.
"""

from collections.abc import Callable

from thinkstrict.engine.worker.decoding.filter import GrammarFilter
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.decoding.state import DecodingState
from thinkstrict.engine.worker.trust.trace import Trace


class Rereading:
    def __init__(
        self, written: DecodingState, first: Trace, legal: GrammarFilter, restrict: Callable[[Logits], None]
    ) -> None:
        """`legal` is at the start of the answer. Only the steps at which the model had a choice are read."""
        offsets = {step.offset for step in first.steps}
        starts = [len(legal.state.text), *written.ends]
        self._asked = [start in offsets for start in starts[: len(written.tokens)]]
        while self._asked and not self._asked[-1]:
            self._asked.pop()
        self._tokens = written.tokens[: len(self._asked)]
        self._legal = legal
        self._restrict = restrict
        self._place = 0
        self.trace = Trace()

    @property
    def finished(self) -> bool:
        return self._place == len(self._tokens)

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        """The next tokens that can go into one pass, and the rows of its logits that won't be read."""
        tokens = self._tokens[self._place : -1][:most]
        return tokens, frozenset(row for row in range(len(tokens) + 1) if not self._asked[self._place + row])

    def take(self, logits: Logits | None) -> int:
        """Returns the token that these logits are for."""
        token, state = self._tokens[self._place], self._legal.state
        if logits is not None and self._asked[self._place]:
            self._restrict(logits := logits.copy())
            self.trace.record(state, logits, self._legal, token)
        state.append(token)
        self._place += 1
        return token
