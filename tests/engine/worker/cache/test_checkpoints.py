"""Where checkpoints are taken on a model whose slots can't be cut, on scripted logits."""

from dataclasses import replace

import pytest

from tests.scripted import END, Bench, ScriptedBackend, babbles, job, tagged
from thinkstrict.engine.worker.cache.checkpoints import Checkpoints

START = "s" * 300


@pytest.fixture
def bench():
    return Bench(ScriptedBackend(tagged(), babbles, recurrent=True, slots=4))


def cached(bench, *prompts):
    return [each.end.usage.cached_tokens for each in bench.run(*(job(prompt, max_tokens=9) for prompt in prompts))]


def test_prompts_that_arrive_together_compute_their_shared_start_once(bench):
    assert cached(bench, *(START + end * 40 for end in "uvwxyz")) == [0, *[300] * 5]


def test_a_prompt_that_parts_from_a_cached_one_leaves_a_checkpoint_there(bench):
    assert [cached(bench, START + end * 40) for end in "xyz"] == [[0], [0], [300]]


def test_a_second_turn_starts_from_the_end_of_the_first_question_though_the_reply_was_rewritten(bench):
    cached(bench, f"{START}{END}assistant\n<think>")
    assert cached(bench, f"{START}{END}assistant\nYes.{END}And?{END}") == [301]


def test_another_question_starts_from_the_end_of_the_system_message(bench):
    assert [cached(bench, f"{START}{END}{end * 40}{END}assistant") for end in "xy"] == [[0], [301]]


def test_a_job_does_not_wait_for_a_prefix_that_has_gone_by_without_a_checkpoint(bench):
    bench.submit(job(START + "x" * 2000))
    bench.step(8)
    bench.submit(job(START + "y"))
    bench.step()
    assert len(bench.scheduler.running) == 2


def test_without_cache_prompt_no_checkpoint_is_used(bench):
    cached(bench, START)
    assert bench.run(replace(job(START, max_tokens=2), cache_prompt=False))[0].end.usage.cached_tokens == 0


def test_the_least_recently_used_checkpoint_makes_room_and_a_shared_one_counts_once():
    checkpoints = Checkpoints(25)
    checkpoints.add(0, 100, bytearray(10))
    checkpoints.share(0, 1, 100)
    checkpoints.add(0, 200, bytearray(10))
    assert (checkpoints.lengths(0), checkpoints.lengths(1)) == ([100, 200], [100])
    checkpoints.use(0, 100)
    checkpoints.add(0, 300, bytearray(10))
    assert (checkpoints.lengths(0), checkpoints.lengths(1)) == ([100, 300], [])
