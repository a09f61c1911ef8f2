"""The narrow interface to a model, which tests stand in for with scripted logits."""

from dataclasses import dataclass
from typing import Protocol

from thinkstrict.engine.protocol.model import ModelInfo
from thinkstrict.engine.worker.decoding.sampling import Logits
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.speculation.costs import PassCosts


def describe(vocabulary: Vocabulary, *, context: int, placement: str, chat_template: str | None) -> ModelInfo:
    def spelling(token: int) -> str:
        return vocabulary.pieces[token].decode(errors="replace") if token >= 0 else ""

    bos, eos = spelling(vocabulary.bos), spelling(vocabulary.eos)
    ends = frozenset(map(spelling, vocabulary.ends)) - {""}
    return ModelInfo(context, placement, chat_template, bos, eos, frozenset(vocabulary.specials), ends)


@dataclass(frozen=True)
class Span:
    """Tokens to add to one slot of the cache. Logits are wanted after each of the last `outputs`."""

    slot: int
    position: int
    tokens: list[int]
    outputs: int
    unread: frozenset[int] = frozenset()  # of those rows, the ones that a backend may save itself, and give as None


class Backend(Protocol):
    vocabulary: Vocabulary
    info: ModelInfo
    slots: int
    chunk: int  # how many tokens a pass that feeds a prompt takes
    costs: PassCosts | None  # None where a draft could not be taken back

    def run(self, spans: list[Span]) -> list[list[Logits | None]] | None:
        """One pass: rows of logits for each span, or None, with nothing changed, if the cache has no room."""

    def truncate(self, slot: int, length: int) -> int:
        """Cuts a slot back, and returns how much it kept. A recurrent model may keep less than was asked."""

    def copy(self, source: int, target: int, length: int) -> int:
        """Replaces the target with the source's first tokens, and returns how many it got."""
