"""Reads the nodes of an option tree that the answer itself did not pass through."""

import itertools
from collections.abc import Callable, Iterable, Mapping

from thinkstrict.engine.worker.decoding.constrained import ConstrainedAnswer
from thinkstrict.engine.worker.decoding.option_tree import OptionTree, Path
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.chances import Distribution

#: After a thought the model only copies its conclusion, so a reading without the thought has this share of the say.
_SHARE_WITHOUT_THOUGHT = 1 / 3
_MOST_IN_A_ROUND = 64  # each has a copy of the prompt


class OptionBranch(Branch):
    """One node, and in the same pass those below it that all of its options have."""

    def __init__(self, prompt: list[int], answer: ConstrainedAnswer, tree: OptionTree, path: Path) -> None:
        """`prompt` ends where the answer starts."""
        self.tokens = [*prompt, *answer.state.tokens[: tree.root.depth], *path]
        self.shared = len(prompt) + tree.root.depth
        self._answer, self._tree, self._path = answer, tree, path
        self._rest = tree.branch(path)
        self._has_ended = False
        self.length = len(self.tokens) + len(self._rest)

    @property
    def finished(self) -> bool:
        return self._has_ended

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        return self._rest[:most], frozenset()

    def take(self, logits: Logits | None) -> None:
        assert logits is not None
        self._answer.show(self._tree, self._path, logits)
        self._has_ended = not self._rest
        if self._rest:
            self.tokens.append(token := self._rest.pop(0))
            self._path += (token,)


def option_branches(
    prompt: list[int],
    answer: ConstrainedAnswer,
    trees: Iterable[OptionTree],
    due: Callable[[OptionTree], list[Path]],
    room: int,
) -> list[Branch]:
    """For the nodes that are `due`. The latest value comes first, so that one slot can run them all by going back."""
    branches = (OptionBranch(prompt, answer, tree, path) for tree in reversed(list(trees)) for path in due(tree))
    return list(itertools.islice((each for each in branches if each.length <= room), _MOST_IN_A_ROUND))


def distributions(written: Mapping[OptionTree, int], reread: Iterable[OptionTree]) -> dict[str, Distribution]:
    """By pointer. `reread` are the same values' trees after an empty thought, if the reply had a thought."""
    again, found = {each.root.pointer: each.probabilities() for each in reread}, {}
    for tree, option in written.items():
        pointer, names, shares = tree.root.pointer, tree.root.options.names, tree.probabilities()
        if pointer in again:
            shares += _SHARE_WITHOUT_THOUGHT * (again[pointer] - shares)
        ranked = [option, *(-shares).argsort(kind="stable").tolist()]
        found[pointer] = Distribution({names[each]: float(shares[each]) for each in ranked}, names[option])
    return found
