"""Prefix reuse, drafts and rollbacks on llama.cpp's real caches: full attention, sliding windows, recurrent states."""

import random

import numpy as np
import pytest

from tests.architectures import ARCHITECTURES, tiny_model
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.cache.kv_cache import KVCache
from thinkstrict.engine.worker.llama.backend import Span
from thinkstrict.engine.worker.llama.model import LlamaBackend


def load(name, parallel):
    return LlamaBackend(Settings(tiny_model(name), context=4096, parallel=parallel, threads=1))


def afresh(backend, tokens):
    backend.memory.truncate(0, 0)
    for start in range(0, len(tokens), backend.chunk):
        [[logits]] = backend.run([Span(0, start, tokens[start : start + backend.chunk], 1)])
    return logits


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_logits_are_the_same_after_any_cuts_and_copies_as_from_an_empty_cache(name, seed):
    backend, reference, draw = load(name, 3), load(name, 1), random.Random(seed)
    cache, seen, reused = KVCache(backend.memory, backend.slots), [[]], 0

    def letters(count):
        return [draw.randrange(97, 123) for _ in range(count)]

    def run_to_the_end_of(slot, tokens):
        while (start := len(cache.held[slot])) < len(tokens):
            span = tokens[start : start + cache.begin_span(slot, backend.chunk)]
            [[logits]] = backend.run([Span(slot, start, span, 1)])
            cache.held[slot] += span
        np.testing.assert_allclose(logits, afresh(reference, tokens), atol=0.03)

    for _ in range(12):
        earlier = draw.choice(seen[-3:])
        tokens = earlier[: draw.choice([len(earlier), draw.randint(0, len(earlier))])][:700] + letters(150)
        slot = cache.claim(tokens, [len(tokens) - 60])
        reused += len(cache.held[slot])
        run_to_the_end_of(slot, tokens)
        for added, taken_back in [(4, 2), (4, 3), (1, 1), (300, 290), (4, 1)]:
            cache.checkpoint_reply(slot, 0, gap=3)
            run_to_the_end_of(slot, tokens := tokens + letters(added))
            cache.truncate(slot, len(tokens := tokens[:-taken_back]))
        cache.release(slot, len(tokens))
        seen.append(tokens)
    assert reused > 300


def test_a_sliding_window_that_has_moved_on_is_not_cut_in_place():
    backend = load("gemma4", 1)
    afresh(backend, [97] * 1000)
    assert not backend.memory.truncate(0, 100)
    assert backend.memory.truncate(0, 990)
