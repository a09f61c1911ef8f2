import numpy as np
import pytest

from scripts.benchmarks.threshold import drawn, worlds
from thinkstrict.extraction.evaluation.fitting import rescaling
from thinkstrict.extraction.evaluation.shares import Share, chance_of
from thinkstrict.extraction.evaluation.threshold import RISK, Search


def all_right(inputs, values):
    count = inputs * values
    return Search(np.linspace(0.5, 1, count), [True] * count, np.arange(count) % inputs)


def test_the_promise_fails_no_more_often_than_it_says_and_is_of_use():
    random, trials = np.random.default_rng(0), 60
    for name, population in worlds(random, 5000, 0.9):
        outcomes = drawn(population, 100, 0.9, trials, random)
        assert (outcomes[:, 1:] < 0.9).sum(0).max() <= RISK * trials + 3, name  # the slack is for so few trials
        if name == "4 values, whose errors go together":
            assert len(outcomes) > 0.8 * trials
            assert outcomes[:, 0].mean() > 0.5


def test_many_values_of_few_inputs_are_too_few_and_the_number_needed_is_enough():
    assert [all_right(*each).threshold(0.95) for each in ((58, 1), (59, 1), (20, 50))] == [None, 0.5, None]
    needed = all_right(20, 50).needed(0.95)
    assert 59 <= needed <= 90
    assert all_right(needed, 50).threshold(0.95) == 0.5


def test_more_labels_are_not_asked_for_where_the_surest_values_fall_short():
    search = Search(np.linspace(0, 1, 500), np.arange(500) % 5 > 0, np.arange(500))
    assert (search.threshold(0.95), search.needed(0.95)) == (None, None)
    assert Search([], [], []).needed(0.95) == 59


def test_sure_values_are_found_above_a_mass_of_equally_doubtful_ones():
    right = [True] * 80 + [True, False] * 100
    assert Search([0.9] * 80 + [0.6] * 200, right, np.arange(280)).threshold(0.95) == 0.9


def test_no_threshold_lies_under_the_floor():
    assert Search(np.linspace(0, 1, 500), [True] * 500, np.arange(500), floor=0.75).threshold(0.95) >= 0.75


def test_an_interval_is_wilsons_and_values_that_go_together_count_as_one():
    assert str(Share.among([[True]] * 5 + [[False]] * 5)) == "5 of 10, 50% (24% to 76%)"
    assert str(Share.among([[False]] * 10)) == "0 of 10, 0% (0% to 28%)"
    assert Share.among([[True] * 8] * 50 + [[False] * 8] * 50).low == pytest.approx(0.40, abs=0.005)
    assert Share.among([[True] * 4 + [False] * 4] * 100).low == pytest.approx(0.465, abs=0.005)


def test_a_change_is_judged_by_inputs_and_not_by_values():
    assert chance_of([1] * 8 + [-1] * 2 + [0]) == pytest.approx(112 / 1024)
    assert chance_of([30]) == chance_of([]) == 1
    assert chance_of([3, 2, 1, -1]) == pytest.approx(6 / 16)
    assert chance_of([1] * 2100 + [-1] * 1900) == pytest.approx(0.0016, abs=0.0002)


def test_rescaling_finds_how_overconfident_the_values_are_and_keeps_their_order():
    random = np.random.default_rng(0)
    odds = random.normal(2, 2, 3000)
    confidences, right = 1 / (1 + np.exp(-odds)), random.random(3000) < 1 / (1 + np.exp(1 - odds / 2))
    assert rescaling(confidences, right) == pytest.approx((0.5, -1), abs=0.12)
    assert rescaling(confidences, ~right)[0] > 0
