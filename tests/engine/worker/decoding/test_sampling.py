from collections import Counter

import numpy as np
import pytest

from grammars import compile_gbnf
from tests.scripted import Bench, ScriptedBackend, job, tagged
from thinkstrict.engine.protocol.job import Sampling
from thinkstrict.engine.worker.decoding.sampling import NEGLIGIBLE, adjust, chance, draw, likeliest

SIZE = 20_000


class Allowing:
    def __init__(self, mask):
        self.mask, self.checked = mask, 0

    def allows(self, token):
        return self.allowed(np.array([token]))[0]

    def allowed(self, tokens):
        self.checked += len(tokens)
        return self.mask[tokens]

    def plausible(self):
        return np.ones(SIZE, dtype=bool)


@pytest.mark.parametrize("legal_share", [1, 0.5])
@pytest.mark.parametrize("top_p", [1, 0.8])
def test_with_no_top_k_a_flat_distribution_is_drawn_from_a_bounded_number_of_checks(legal_share, top_p):
    random = np.random.default_rng(3)
    logits, allowing = random.normal(0, 1.5, SIZE).astype(np.float32), Allowing(random.random(SIZE) < legal_share)
    sampling, steps = Sampling(temperature=1.5, top_k=0, top_p=top_p), 400
    drawn = [draw(logits, sampling, chance(1, step) / steps + step / steps, allowing) for step in range(steps)]
    assert allowing.mask[drawn].all() and allowing.checked <= 1536 * steps
    expected = masked_distribution(logits, allowing.mask, sampling)
    for level in range(-2, 5):
        assert np.mean(logits[drawn] > level) == pytest.approx(expected[logits > level].sum(), abs=0.02)


def masked_distribution(logits, mask, sampling):
    """The textbook way: mask the whole vocabulary, then truncate."""
    scaled = np.where(mask, logits.astype(float), -np.inf) / sampling.temperature
    order = np.argsort(-scaled, kind="stable")[: sampling.top_k or None]
    p = np.exp(scaled[order] - scaled.max())
    p /= p.sum()
    p[(p.cumsum() - p >= sampling.top_p) | (p < sampling.min_p * p[0])] = 0
    whole = np.zeros(len(logits))
    whole[order] = p / p.sum()
    return whole


@pytest.mark.parametrize("legal_share", [1, 0.3, 0.002])
@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(temperature=1, top_k=0, top_p=1),
        Sampling(temperature=0.6, top_k=40, top_p=0.95),
        Sampling(temperature=2, top_k=5, top_p=1),
        Sampling(temperature=1, top_k=0, top_p=0.7),
        Sampling(temperature=1.5, top_k=2000, top_p=1, min_p=0.1),
    ],
)
def test_checking_candidates_gives_the_distribution_of_masking(sampling, legal_share):
    random = np.random.default_rng(7)
    logits = random.normal(0, 5, SIZE).astype(np.float32)
    mask = random.random(SIZE) < legal_share
    steps = 200
    drawn = [draw(logits, sampling, (step + 0.5) / steps, Allowing(mask)) for step in range(steps)]
    expected = masked_distribution(logits, mask, sampling)
    assert expected[drawn].min() > 0
    assert np.abs(np.bincount(drawn, minlength=SIZE) / steps - expected).max() <= 1 / steps + NEGLIGIBLE


def test_top_k_counts_legal_tokens_through_the_real_matcher():
    """Drawing among the top two and checking afterwards would never give b."""
    words = tagged()

    def script(words, tokens, slot):
        logits = np.full(words.size, -9, dtype=np.float32)
        logits[words.spell(b"xacb")] = [9, 1, 0.5, 1]
        return logits

    grammar = compile_gbnf("root ::= [a-c]")
    jobs = [job(grammar=grammar, sampling=Sampling(1, top_k=2, top_p=1, seed=seed)) for seed in range(300)]
    counts = Counter(outcome.answer for outcome in Bench(ScriptedBackend(words, script)).run(*jobs))
    assert counts.keys() == {"a", "b"}
    assert 120 < counts["b"] < 180


def test_a_confident_model_has_only_a_few_dozen_tokens_checked():
    logits = np.random.default_rng(1).normal(0, 1, SIZE).astype(np.float32)
    logits[5] = 30
    token_filter = Allowing(np.arange(SIZE) < 10)
    assert draw(logits, Sampling(), 0.5, token_filter) == 5
    assert token_filter.checked < 100


@pytest.mark.parametrize("temperature", [0, 0.01, 1])
def test_the_only_legal_token_is_found_however_unlikely(temperature):
    logits = np.linspace(200, -200, SIZE, dtype=np.float32)
    assert draw(logits, Sampling(temperature), 0.9, Allowing(np.arange(SIZE) == SIZE - 1)) == SIZE - 1
    assert draw(logits, Sampling(temperature), 0.9, Allowing(np.zeros(SIZE, dtype=bool))) is None


@pytest.mark.parametrize("count", [1, 48, 600, 30_000])
def test_likeliest_agrees_with_a_full_sort_and_leaves_out_banned_tokens(count):
    logits = np.random.default_rng(count).normal(0, 3, SIZE).astype(np.float32)
    logits[::2] = -np.inf
    assert list(likeliest(logits, count)) == list(np.argsort(-logits, kind="stable")[: min(count, SIZE // 2)])


def test_bias_and_penalties_follow_their_usual_definitions():
    logits = np.array([4, -4, 1, 1], dtype=np.float32)
    sampling = Sampling(repeat_penalty=2, presence_penalty=0.5, frequency_penalty=0.25, logit_bias={3: -10})
    adjust(logits, sampling, [0, 0, 1])
    assert list(logits) == [4 / 2 - 0.5 - 0.5, -4 * 2 - 0.5 - 0.25, 1, -9]


def test_chance_is_uniform_over_positions():
    tenths = Counter(int(10 * chance(3, position)) for position in range(5000))
    assert sorted(tenths) == list(range(10))
    assert all(420 < count < 580 for count in tenths.values())
