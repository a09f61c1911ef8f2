"""The scheduler's interface to a model. Tests implement it with scripted logits."""

from dataclasses import dataclass
from typing import Protocol

from thinkstrict.engine.protocol.model import ModelInfo
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.costs import PassCosts


def describe(
    vocabulary: Vocabulary, *, context: int, placement: str, chat_template: str | None, can_roll_back: bool
) -> ModelInfo:
    def spelling(token: int) -> str:
        return vocabulary.pieces[token].decode(errors="replace") if token >= 0 else ""

    bos, eos = spelling(vocabulary.bos), spelling(vocabulary.eos)
    ends = frozenset(map(spelling, vocabulary.ends)) - {""}
    return ModelInfo(context, placement, chat_template, bos, eos, frozenset(vocabulary.specials), ends, can_roll_back)


@dataclass(frozen=True)
class Span:
    """One sequence's part of a batch: tokens to add to a KV cache slot. The last `outputs` of them need logits."""

    slot: int
    position: int
    tokens: list[int]
    outputs: int
    unread: frozenset[int] = frozenset()  # output rows that won't be read, so a backend may skip them and give None


class Backend(Protocol):
    vocabulary: Vocabulary
    info: ModelInfo
    slots: int
    chunk: int  # chunked prefill: how many tokens go into a pass that processes a prompt
    costs: PassCosts | None  # None if the KV cache can't be rolled back, which rules out speculative decoding

    def run(self, spans: list[Span]) -> list[list[Logits | None]] | None:
        """One forward pass. Returns each span's rows of logits, or None, changing nothing, if the KV cache is full."""

    def truncate(self, slot: int, length: int) -> int:
        """Cuts a slot to `length` tokens, and returns how many it kept. A recurrent model may keep fewer."""

    def copy(self, source: int, target: int, length: int) -> int:
        """Replaces the target slot's tokens with the source's first `length`, and returns how many were copied."""
