"""Tiny real models with random projectors. The reference is mtmd's own helper, on an empty context."""

import ctypes
import os
from contextlib import closing
from dataclasses import replace

import llama_cpp
import numpy as np
import pytest
from llama_cpp import mtmd_cpp as mtmd

from tests.architectures import tiny_model
from tests.pictures import DESIGNS, noise, saved, tiny_projector
from tests.scripted import Bench, job
from thinkstrict.engine.protocol.job import Segment
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.fitting.planner import RAM, Layout
from thinkstrict.engine.worker.llama.backend import Span
from thinkstrict.engine.worker.llama.dry_runs import DryRuns
from thinkstrict.engine.worker.llama.model import LlamaBackend
from thinkstrict.engine.worker.llama.projector_file import ProjectorFile
from thinkstrict.images import Image

WIDE, TALL = (Image(saved(noise(seed, size))) for seed, size in enumerate([(240, 144), (96, 200)]))
TINY = Image(saved(noise(size=(1, 1))))


def settings_of(name, context=4096):
    return Settings(tiny_model(name), context, threads=1, projector=tiny_projector(name))


@pytest.fixture(params=DESIGNS)
def name(request):
    return request.param


@pytest.fixture
def bench(name):
    return Bench(LlamaBackend(settings_of(name)))


@pytest.fixture
def encodings(monkeypatch):
    calls, encode = [], mtmd.mtmd_encode_chunk
    monkeypatch.setattr(mtmd, "mtmd_encode_chunk", lambda *given: calls.append(given) or encode(*given))
    return calls


def asking(*parts, **fields):
    prompt = tuple(Segment("", image=part) if isinstance(part, Image) else Segment(part) for part in parts)
    return replace(job(**{"max_tokens": 1, "logprobs": 5} | fields), prompt=prompt)


def chances(outcome):
    return [token.logprob for event in outcome.events for token in getattr(event, "logprobs", ())]


def reference(name, *parts):
    """The prompt's count of tokens, and the log probabilities of the next."""
    backend, file = LlamaBackend(settings_of(name)), ProjectorFile(tiny_projector(name))
    model = llama_cpp.llama_get_model(backend.handle)
    context = mtmd.mtmd_init_from_file(os.fsencode(file.path), model, file.parameters(None, 1))
    pixels = [(each.size, each.pixels().tobytes()) for each in parts if isinstance(each, Image)]
    bitmaps = [mtmd.mtmd_bitmap_init(*size, ctypes.cast(rgb, ctypes.POINTER(ctypes.c_uint8))) for size, rgb in pixels]
    text = b"".join(mtmd.mtmd_default_marker() if isinstance(each, Image) else each.encode() for each in parts)
    chunks, given = mtmd.mtmd_input_chunks_init(), mtmd.mtmd_input_text(text, len(text), True, True)
    assert not mtmd.mtmd_tokenize(context, chunks, given, (ctypes.c_void_p * len(bitmaps))(*bitmaps), len(bitmaps))
    width, end = llama_cpp.llama_n_batch(backend.handle), llama_cpp.llama_pos()
    assert not mtmd.mtmd_helper_eval_chunks(context, backend.handle, chunks, 0, 0, width, True, ctypes.byref(end))
    logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(backend.handle, -1), (backend.vocabulary.size,))
    return mtmd.mtmd_helper_get_n_tokens(chunks), logits - np.logaddexp.reduce(logits)


def assert_as_reference(outcome, name, *parts):
    tokens, logprobs = reference(name, *parts)
    [first] = [token for event in outcome.events for token in getattr(event, "logprobs", ())][:1]
    assert outcome.end.usage.prompt_tokens == tokens
    assert [each.logprob for each in first.alternatives] == pytest.approx(np.sort(logprobs)[:-6:-1], abs=0.004)


@pytest.mark.parametrize("parts", [("Look: ", WIDE, " and ", TALL, "Well?"), (TINY, WIDE, WIDE, "?")], ids=range(2))
def test_images_are_placed_as_llama_cpps_own_helper_places_them(bench, name, parts):
    assert_as_reference(bench.run(asking(*parts))[0], name, *parts)


def test_a_second_question_has_the_image_from_the_kv_cache_and_another_image_has_none_of_it(bench, name, encodings):
    [first] = bench.run(asking("Look: ", WIDE, "What is it? " * 8, max_tokens=30))
    [second] = bench.run(asking("Look: ", WIDE, "Why?"))
    assert len(encodings) == 1
    assert second.end.usage.cached_tokens > 0.9 * (first.end.usage.prompt_tokens - 96)
    assert_as_reference(second, name, "Look: ", WIDE, "Why?")
    twin = Image(saved(noise(7, WIDE.size)))
    [other] = bench.run(asking("Look: ", twin, "Why?"))
    assert other.end.usage.cached_tokens <= len("Look: <|vision_start|>")
    assert_as_reference(other, name, "Look: ", twin, "Why?")


def test_an_image_is_not_encoded_again_when_the_text_before_it_changes(bench, name, encodings):
    _, moved = bench.run(asking("One: ", WIDE, "?"), asking("Another one: ", WIDE, "?"))
    assert len(encodings) == 1
    assert_as_reference(moved, name, "Another one: ", WIDE, "?")


@pytest.mark.parametrize("steps", range(1, 5))
@pytest.mark.parametrize("image", [WIDE, TALL], ids=["same", "other"])
def test_a_request_that_is_cancelled_in_an_image_leaves_the_cache_sound(bench, name, steps, image):
    bench.submit(asking("Look: ", WIDE, "?", max_tokens=9))
    bench.step(steps)
    bench.scheduler.remove(0)
    assert_as_reference(bench.run(asking("Look: ", image, "!"))[0], name, "Look: ", image, "!")


def test_requests_that_crowd_the_context_answer_as_each_does_alone(name):
    jobs = [
        asking(f"{n}", image, "?", max_tokens=330, sampling=replace(job().sampling, logit_bias={70: 9}))
        for n, image in enumerate([WIDE, TALL] * 2)
    ]
    together = Bench(LlamaBackend(settings_of(name, 1024))).run(*jobs)
    alone = [Bench(LlamaBackend(settings_of(name))).run(each)[0] for each in jobs]
    for crowded, own in zip(together, alone, strict=True):
        assert len(chances(own)) > 300
        assert chances(crowded) == pytest.approx(chances(own), abs=0.05)


def test_a_recurrent_state_is_never_taken_back_over_an_image_though_that_is_one_position():
    backend = LlamaBackend(settings_of("qwen35"))
    backend.run([Span(0, 0, [70] * 8, 0)])
    tile = [each for each in backend.tokens_of(TINY) if each < 0]
    assert backend.run_tile(Span(0, 8, tile[:-3], 0)) and backend.run_tile(Span(0, 5 + len(tile), tile[-3:], 0))
    assert not backend.memory.truncate(0, 8)


@pytest.mark.parametrize("size", [(2000, 1500), (20, 2000), (100, 1)], ids=str)
def test_an_image_of_any_shape_is_read_within_the_most_tokens(bench, name, size):
    image = Image(saved(noise(size=size), "JPEG"))
    [outcome] = bench.run(asking(image, "?"))
    around = sum(token >= 0 for token in LlamaBackend(settings_of(name)).tokens_of(image)) + 1
    assert 0 < outcome.end.usage.prompt_tokens - around <= {"qwen35": 2048, "gemma4": 512}[name]


def test_the_plan_counts_the_projector(name):
    def need(projector):
        with closing(DryRuns(settings_of(name), [], projector)) as sizes:
            return sizes.needs(Layout(4096, 0))[RAM]

    without, with_it = need(None), need(ProjectorFile(tiny_projector(name)))
    assert with_it.weights - without.weights == pytest.approx(tiny_projector(name).stat().st_size, rel=0.05)
    assert with_it.buffers > without.buffers and with_it.cache > without.cache
