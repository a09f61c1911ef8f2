"""Runs the answer through the model with its keys in reverse order, to see if each absent field would still be absent.

A model that has put a value under one key is sure that the keys after it have none. Asked for those first, it is not.
"""

import json
from collections.abc import Iterator

import numpy as np

from grammars.cursor import below
from thinkstrict.engine.protocol.job import Job
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.scoring.branch import Branch
from thinkstrict.engine.worker.tokens import Logits
from thinkstrict.trust.values import Value

_NO_VALUES = (b" null", b"null", b' ""')


class Reversal(Branch):
    """No grammar holds it, since none would take this order."""

    def __init__(self, prompt: list[int], vocabulary: Vocabulary, text: bytes, root: Value) -> None:
        """`prompt` ends where the value `root` of `text` starts."""
        self._no_value = np.concatenate([vocabulary.starting_with(each) for each in _NO_VALUES])
        self._whole, stretch = list(prompt), b""
        self._asked: dict[int, str] = {}  # the pointers, by how many tokens come before their values
        for part in _reversed(text, root):
            if isinstance(part, bytes):
                stretch += part
            else:
                self._whole += vocabulary.encode_text(stretch.decode(errors="replace"))
                self._asked[len(self._whole)], stretch = part, b""
        self.length = len(self._whole)
        self.tokens = self._whole[: min(self._asked, default=self.length)]
        self.absences: dict[str, float] = {}

    @property
    def finished(self) -> bool:
        return len(self.absences) == len(self._asked)

    def ahead(self, most: int) -> tuple[list[int], frozenset[int]]:
        tokens = self._whole[len(self.tokens) :][:most]
        return tokens, frozenset(row for row in range(len(tokens) + 1) if len(self.tokens) + row not in self._asked)

    def take(self, logits: Logits | None) -> None:
        if logits is not None and (pointer := self._asked.get(len(self.tokens))):
            weights = np.exp(logits - logits.max())
            self.absences[pointer] = float(weights[self._no_value].sum() / weights.sum())
        self.tokens += self._whole[len(self.tokens) :][:1]


def reversal_of(
    job: Job, prompt: list[int], vocabulary: Vocabulary, text: bytes, roots: list[Value], room: int
) -> Reversal | None:
    """Only for JSON that is the whole answer, and all the model's own. It needs a token for null, and `room`."""
    is_whole_answer = job.format.json_at == 0 and not job.prefill and [each.pointer for each in roots] == [""]
    if not is_whole_answer or not len(vocabulary.starting_with(_NO_VALUES[0])):
        return None
    reversal = Reversal(prompt, vocabulary, text, roots[0])
    return reversal if reversal.length < room else None


def _reversed(text: bytes, value: Value) -> Iterator[bytes | str]:
    """The value's text, in parts. Just before each absent member's value comes its pointer."""
    if value.members is None:
        yield text[value.start : value.end]
    elif text[value.start : value.start + 1] == b"[":
        yield b"["
        for place, item in enumerate(value.members):
            yield b", " if place else b""
            yield from _reversed(text, item)
        yield b"]"
    else:
        members = {str(each.step): each for each in value.members}
        yield b"{"
        for place, key in enumerate(reversed(dict.fromkeys([*value.declared, *members]))):
            yield (b", " if place else b"") + json.dumps(key, ensure_ascii=False).encode(errors="replace") + b":"
            if key in members and not members[key].is_absent:
                yield b" "
                yield from _reversed(text, members[key])
            else:
                yield from (below(value.pointer, key), b" null")
        yield b"}"
