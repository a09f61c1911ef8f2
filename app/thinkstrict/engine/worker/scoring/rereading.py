"""Runs a finished answer through the model again, after an empty thought.

After a thought, an answer's probabilities are all near 1, since it copies what the thought said, right or wrong.
"""

from thinkstrict.engine.worker.decoding import tracing
from thinkstrict.engine.worker.decoding.constrained import ConstrainedAnswer
from thinkstrict.engine.worker.decoding.option_tree import OptionTree
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.chances import Trace


class Rereading(Branch):
    def __init__(self, prompt: list[int], answer: ConstrainedAnswer) -> None:
        """`prompt` ends where the answer starts. Only the steps at which the model had a choice are read."""
        assert answer.trace
        self.tokens, self.trace = list(prompt), Trace()
        self._answer, written = answer, answer.state
        self._legal = answer.filter_at(written.rolled_back(0))
        offsets = {step.offset for step in answer.trace.steps}
        starts = [len(self._legal.state.text), *written.ends]
        self._asked = [start in offsets for start in starts[: len(written.tokens)]]
        self.trees = [OptionTree(each.root) for each in answer.choosing.written]
        self._tree_at = {each.root.depth: each for each in self.trees}
        self._tree: OptionTree | None = None
        for place in self._tree_at.keys() & range(len(self._asked)):
            self._asked[place] = True
        while self._asked and not self._asked[-1]:
            self._asked.pop()
        self._written = written.tokens[: len(self._asked)]
        self._place = 0

    @property
    def finished(self) -> bool:
        return self._place == len(self._written)

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        tokens = self._written[self._place : -1][:most]
        return tokens, frozenset(row for row in range(len(tokens) + 1) if not self._asked[self._place + row])

    def take(self, logits: Logits | None) -> None:
        token, state = self._written[self._place], self._legal.state
        self._tree = tree = self._tree_at.get(self._place, self._tree)
        if logits is not None and self._asked[self._place]:
            if tree:
                self._answer.show(tree, tuple(self._written[tree.root.depth : self._place]), logits)
            self._answer.restrict(logits := logits.copy(), state.tokens)
            tracing.record(self.trace, logits, self._legal, token)
        state.append(token)
        self.tokens.append(token)
        self._place += 1
