"""The interface of a branch."""

from abc import ABC, abstractmethod

from thinkstrict.engine.worker.tokens import Logits


class Branch(ABC):
    """It has all that it needs, so it can run in any slot of the KV cache, and be moved to another halfway."""

    tokens: list[int]  # all that the model is given, from the start of the prompt
    shared = 0  # how many of those the next branches are likely to start with too

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @abstractmethod
    def take(self, logits: Logits | None) -> None:
        """Reads the logits that follow `tokens`, and appends the next token."""

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        """The next tokens that are known already, and so can go into the same pass, and its rows that won't be read."""
        return [], frozenset()
