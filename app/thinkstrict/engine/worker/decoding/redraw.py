"""Enforces residual keywords: a value that failed is taken back, and barred when it is drawn again."""

from collections import Counter
from collections.abc import Set

import numpy as np

from grammars import Fault
from thinkstrict.engine.protocol.events import JobError
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

MAX_REDRAWS = 32
MAX_DEAD_ENDS = 256
_END = b"\0"  # stands for the end of the answer in a barred text
_AFTER_NUMBER = (b",", b"]", b"}", b" ", b"\n", b"\t", b"\r", b"<", _END)


class Redraws:
    """The texts that the answer may not begin with, because each is known to lead to a fault."""

    def __init__(self, vocabulary: Vocabulary, prefill_length: int) -> None:
        self._vocabulary = vocabulary
        self._prefill_length = prefill_length
        self._barred: set[bytes] = set()
        self._faults: list[Fault] = []
        self._dead_ends = 0

    @property
    def active(self) -> bool:
        return bool(self._barred)

    def restrict(self, logits: Logits, text: bytearray, ends: Set[int], owed: bytes) -> None:
        for barred in self._barred:
            if barred.startswith(text):
                rest = barred[len(text) :]
                logits[list(ends) if rest == _END else self._vocabulary.starting_with(owed + rest)] = -np.inf

    def after_fault(self, text: str, fault: Fault) -> int:
        """Bars the value at fault, and returns how many bytes of the answer may stay."""
        self._faults.append(fault)
        before, value = text[: fault.start].encode(), text[fault.start : fault.end]
        fixed = len(before + value.encode()) + value[-1:].isdigit() <= self._prefill_length
        if fixed or len(self._faults) > MAX_REDRAWS:
            raise self._failure("it is in the prefill" if fixed else f"it was drawn again {MAX_REDRAWS} times")
        for barred in (value, *fault.barred):
            # 12 must not bar 120.
            endings = _AFTER_NUMBER if barred[-1:].isdigit() else (b"",)
            self._barred.update(before + barred.encode() + ending for ending in endings)
        return len(before)

    def after_dead_end(self, text: bytes) -> int:
        """Bars a text from which every way on is barred, and returns how many bytes of it may stay."""
        if not self._faults:
            shown = text[-40:].decode(errors="replace")
            raise JobError("grammar", f"this model has no token that the constraint allows after {shown!r}")
        self._dead_ends += 1
        if len(text) <= self._prefill_length or self._dead_ends > MAX_DEAD_ENDS:
            raise self._failure("no other value is left")
        self._barred.add(text)
        return len(text) - 1

    def notes(self) -> tuple[str, ...]:
        counts = Counter((fault.pointer, fault.keyword) for fault in self._faults)
        return tuple(
            f"{pointer or 'the answer'} broke `{keyword}` and was drawn again" + f" ({count} times)" * (count > 1)
            for (pointer, keyword), count in counts.items()
        )

    def _failure(self, reason: str) -> JobError:
        fault = self._faults[-1]
        place = fault.pointer or "the whole answer"
        return JobError("residual", f"the answer never met `{fault.keyword}` at {place} ({fault.message}); {reason}")
