"""llama.cpp's grammar matcher, which says what may come next."""

from __future__ import annotations

import ctypes
from typing import Protocol

import llama_cpp
import numpy as np

from thinkstrict.engine.worker.llama import errors
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary
from thinkstrict.engine.worker.tokens import Mask, Tokens

#: Where the grammar allows this many next bytes, it is in free text, such as a string that is not one of a list.
FREE_TEXT_BYTES = 64
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


class Position(Protocol):
    """A place in the text that the model writes, which knows what may come next. `Matcher` has the details."""

    def clone(self) -> Position: ...

    def allows(self, token: int) -> bool: ...

    def allowed(self, tokens: Tokens) -> Mask: ...

    def feed(self, data: bytes) -> int: ...

    def next_bytes(self) -> bytes: ...

    def can_end(self) -> bool: ...


class Matcher:
    """A position in a grammar. llama.cpp aborts on a token that it refuses, so `accept` checks first."""

    def __init__(self, vocabulary: Vocabulary, handle: llama_cpp.llama_sampler_p) -> None:
        self._vocabulary = vocabulary
        self._handle = handle
        self._one = llama_cpp.llama_token_data()
        self._just_one = llama_cpp.llama_token_data_array(ctypes.pointer(self._one), 1, -1, False)

    @classmethod
    def load(cls, vocabulary: Vocabulary, gbnf: str) -> Matcher:
        errors.forget()
        # An empty text would load, as no constraint at all.
        handle = gbnf and llama_cpp.llama_sampler_init_grammar(vocabulary.handle, gbnf.encode(), b"root")
        if not handle:
            raise errors.LlamaError(f"llama.cpp does not load this grammar ({errors.first_error() or 'it is empty'})")
        return cls(vocabulary, handle)

    def __del__(self, free: object = llama_cpp.llama_sampler_free) -> None:
        free(self._handle)  # type: ignore[operator]  # bound early: modules are gone when the interpreter exits

    def clone(self) -> Matcher:
        return Matcher(self._vocabulary, llama_cpp.llama_sampler_clone(self._handle))

    def allows(self, token: int) -> bool:
        self._one.id, self._one.logit = token, 0.0  # type: ignore[assignment]
        llama_cpp.llama_sampler_apply(self._handle, ctypes.byref(self._just_one))
        return bool(self._one.logit == 0.0)

    def allowed(self, tokens: Tokens) -> Mask:
        candidates = np.zeros(len(tokens), dtype=_CANDIDATE)
        candidates["id"] = tokens
        data = ctypes.cast(candidates.ctypes.data, llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data, len(tokens), -1, False)
        llama_cpp.llama_sampler_apply(self._handle, ctypes.byref(array))
        return np.asarray(candidates["logit"] == 0.0)

    def accept(self, token: int) -> bool:
        """Moves past the token, if it is allowed."""
        if not self.allows(token):
            return False
        llama_cpp.llama_sampler_accept(self._handle, token)
        return True

    def feed(self, data: bytes) -> int:
        """Moves past as many of these bytes as are allowed, and returns how many that is."""
        byte_tokens = self._vocabulary.byte_tokens
        for offset, byte in enumerate(data):
            if byte not in byte_tokens or not self.accept(byte_tokens[byte]):
                return offset
        return len(data)

    def next_bytes(self) -> bytes:
        """Every byte that the grammar allows next."""
        return self._vocabulary.probe_bytes[self.allowed(self._vocabulary.probe_tokens)].tobytes()

    def can_end(self) -> bool:
        return self.allows(self._vocabulary.end)
