"""Keeps the checkpoints from which a hybrid or sliding-window model's slots are rolled back, within a memory bound."""

from collections.abc import Collection


class Checkpoints:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._states: dict[tuple[int, int], bytearray] = {}  # by slot and length, the least recently used first

    def lengths(self, slot: int) -> list[int]:
        return sorted(length for own, length in self._states if own == slot)

    def latest(self, slot: int, length: int) -> int:
        """The length of the slot's last checkpoint at or before `length`, or 0."""
        return max((each for each in self.lengths(slot) if each <= length), default=0)

    def use(self, slot: int, length: int) -> bytearray:
        self._states[slot, length] = state = self._states.pop((slot, length))
        return state

    def add(self, slot: int, length: int, state: bytearray) -> None:
        self._states[slot, length] = state
        while sum({id(each): len(each) for each in self._states.values()}.values()) > self._most_bytes:
            del self._states[next(iter(self._states))]

    def share(self, source: int, target: int, length: int) -> None:
        """Gives the target the source's checkpoints up to `length`. They take no more memory."""
        self._states |= {(target, n): self._states[source, n] for n in self.lengths(source) if n <= length}

    def drop(self, slot: int, lengths: Collection[int]) -> None:
        for length in lengths:
            del self._states[slot, length]
