"""Prefix caching: tracks the tokens in each slot of the KV cache, so that a prompt reuses the longest cached prefix."""

from collections.abc import Sequence

from thinkstrict.engine.worker.backend import Backend


def common_prefix(first: Sequence[object], second: Sequence[object]) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


class KVCache:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.held: list[list[int]] = [[] for _ in range(backend.slots)]
        self._idle = list(range(backend.slots))  # empty slots first, then the least recently used

    def best_prefix(self, tokens: list[int]) -> tuple[int, int]:
        """The slot with the longest prefix of `tokens`, and its length. The last token is left to run, for logits."""
        shares = [min(common_prefix(held, tokens), len(tokens) - 1) for held in self.held]
        slot = max(range(len(shares)), key=lambda slot: (shares[slot], slot in self._idle))
        return slot, shares[slot]

    def claim(self, tokens: list[int]) -> int:
        """Takes an idle slot, and fills it with the longest cached prefix of `tokens`."""
        source, length = self.best_prefix(tokens)
        # Reuse the source slot if at least half of it matches. Otherwise copy from it, since it may hold another
        # conversation, which should stay cached.
        slot = source if source in self._idle and 2 * length >= len(self.held[source]) else self._idle[0]
        self._idle.remove(slot)
        if slot == source or not length:
            self.truncate(slot, length)
        else:
            self.held[slot] = tokens[: self._backend.copy(source, slot, length)]
        return slot

    def truncate(self, slot: int, length: int) -> int:
        if length < len(self.held[slot]):
            del self.held[slot][self._backend.truncate(slot, length) :]
        return len(self.held[slot])

    def release(self, slot: int) -> None:
        self._idle.append(slot)

    def evict(self) -> bool:
        """Empties the least recently used idle slot that holds tokens. Returns False if there is none."""
        for slot in self._idle:
            if self.held[slot]:
                self.truncate(slot, 0)
                return True
        return False
