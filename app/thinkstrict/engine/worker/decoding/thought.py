"""Follows a thought, which no grammar touches, to its closing tag."""

import codecs

import numpy as np

from thinkstrict.engine.protocol.job import Job, ThoughtSpec
from thinkstrict.engine.scanner import Scanner
from thinkstrict.engine.worker.decoding.prefill import heal, require_prefix
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.tokens import Logits, Tokens

_ANSWER_RESERVE = 1024
_LEAST_ROOM = 32


def thought_limit(thinking: ThoughtSpec, max_tokens: int) -> int:
    """How many tokens the thought may take, so that there is always room for an answer."""
    reserve = min((max_tokens + 1) // 2, _ANSWER_RESERVE)
    if thinking.budget is not None and max_tokens - thinking.budget >= min(reserve, _LEAST_ROOM):
        return thinking.budget
    if thinking.budget is None and thinking.default_budget is not None:
        return min(thinking.default_budget, max_tokens - reserve)
    return max_tokens - reserve


class OpenThought:
    def __init__(self, job: Job, thinking: ThoughtSpec, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.close = vocabulary.specials.get(thinking.close)
        # A control token is never mentioned, so a call that starts with one needs no more.
        firsts = {call: vocabulary.encode_markup(call)[0] for call in thinking.calls}
        self._calls = {
            vocabulary.pieces[token].decode() if token in vocabulary.controls else call
            for call, token in firsts.items()
        }
        # Where the tag is one token, only that token closes, so a thought can mention the tag.
        self._scanner = Scanner([*self._calls, thinking.close * (self.close is None)])
        self.call = ""  # the start of the tool call that ended it
        self.call_tokens = 0  # how many of the earlier tokens were part of that
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._space = ""  # held back, since whitespace at either end is not part of the thought
        self._begun = bool(thinking.prefill)
        banned = (
            (vocabulary.controls | vocabulary.specials_in(job.tags)) - vocabulary.ends - {self.close, *firsts.values()}
        )
        self._banned: Tokens = np.fromiter(banned | vocabulary.suppressed, dtype=np.intp)
        self.opening, self._owed = heal(vocabulary, thinking.prefill)
        self.tokens: list[int] = []
        self._bridge = vocabulary.encode_markup(thinking.bridge)
        self._tag = vocabulary.encode_markup(thinking.close)
        self._lead = vocabulary.encode_text(thinking.lead)
        self.longest_closing = len(self._lead) + len(self._tag) + len(self._bridge) + len(self._owed) + 1

    @property
    def text(self) -> str:
        return b"".join(self._vocabulary.pieces[token] for token in self.tokens).decode(errors="ignore")

    def restrict(self, logits: Logits) -> None:
        logits[self._banned] = -np.inf
        require_prefix(self._vocabulary, logits, self._owed)

    def take(self, token: int) -> tuple[str, list[int] | None]:
        """The text that this token adds and, if it closes the thought, the tokens to write in its place."""
        self.tokens.append(token)
        if token == self.close:
            return self._trim(self._scanner.flush()), [token, *self._bridge]
        piece = self._vocabulary.pieces[token]
        text, tag, after = self._scanner.push(self._decoder.decode(piece[len(self._owed) :]))
        self._owed = b""
        if tag is None:
            return self._trim(text), None
        if tag in self._calls:
            self.call = tag
            return self._trim(text), [*self._take_back(len((tag + after).encode())), *self.closing()]
        # A token that runs on past the tag is cut there: the answer starts after the bridge, under its grammar.
        excess = len(after.encode()) + len(self._decoder.getstate()[0])
        return self._trim(text), [*(self._vocabulary.spell(piece[:-excess]) if excess else [token]), *self._bridge]

    def closing(self) -> list[int]:
        """The tokens that end the thought from outside. Half a tag or half a character before them is never shown."""
        lead = [] if self._space.endswith("\n") else self._lead
        return [*self._vocabulary.spell(self._owed), *lead, *self._tag, *self._bridge]

    def _take_back(self, size: int) -> list[int]:
        """Counts the tokens that hold the last `size` bytes. Returns tokens for what the first of them had before."""
        written = self._vocabulary.pieces[self.tokens[-1]]
        while len(written) < size:
            self.call_tokens += 1
            written = self._vocabulary.pieces[self.tokens[-1 - self.call_tokens]] + written
        return self._vocabulary.spell(written[:-size])

    def _trim(self, text: str) -> str:
        text = self._space + text if self._begun else text.lstrip()
        kept = text.rstrip()
        self._space = text[len(kept) :]
        self._begun = self._begun or bool(kept)
        return kept
