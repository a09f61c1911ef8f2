"""On real models, the tree's probabilities are those of scoring each option alone."""

import json

import numpy as np
import pytest

from grammars.schema import Freedom, compile_for_engine
from tests.architectures import tiny_model
from tests.scripted import Bench, job
from thinkstrict.engine.protocol.job import Trust
from thinkstrict.engine.protocol.model import Settings
from thinkstrict.engine.worker.llama.backend import Span
from thinkstrict.engine.worker.llama.model import LlamaBackend

TOPICS = ["fuel", "fuel_card", "card_lost", "card_late", "billing", "refund"]
PROMPT = "<|im_start|>user\nAnswer with one of {}. {}<|im_end|>\n<|im_start|>assistant\n"


def load(path):
    return LlamaBackend(Settings(path, context=1024, parallel=2, threads=1))


def by_tree(backend, prompt, options):
    grammar = compile_for_engine({"enum": options}, "fixed", Freedom())
    [outcome] = Bench(backend, 2).run(job(prompt, grammar=grammar, prefill='"', trust=Trust(confidence=True)))
    [field] = outcome.end.fields
    assert json.loads('"' + outcome.answer) == max(field.probabilities, key=field.probabilities.get)
    return field.probabilities


def alone(backend, prompt, options):
    """Each spelling's own tokens, and then any token that closes the string."""
    words, scores = backend.vocabulary, dict.fromkeys(options, 0.0)
    before = words.encode_markup(prompt + '"', first=True)
    spellings = {text: each for each in options for text in (each, each.capitalize(), each.replace("_", " "))}
    backend.memory.truncate(0, 0)
    backend.run([Span(0, 0, before[:-1], 0)])
    for text, option in spellings.items():
        tokens = words.encode_text(text)
        backend.memory.copy(0, 1)
        [rows] = backend.run([Span(1, len(before) - 1, before[-1:] + tokens, len(tokens) + 1)])
        chances = [np.exp(row - row.max()) / np.exp(row - row.max()).sum() for row in rows]
        written = np.prod([row[token] for row, token in zip(chances, tokens, strict=False)], dtype=float)
        scores[option] += written * chances[-1][words.starting_with(b'"')].sum()
    return {option: each / sum(scores.values()) for option, each in scores.items()}


@pytest.mark.parametrize(
    "message",
    [
        "My fuel card was declined.",
        pytest.param("I lost my card.", marks=pytest.mark.slow),
        pytest.param("Why was I billed twice?", marks=pytest.mark.slow),
        pytest.param("The card has not come.", marks=pytest.mark.slow),
    ],
)
def test_on_the_small_model(small_model, message):
    backend, prompt = load(small_model), PROMPT.format(json.dumps(TOPICS), message)
    found, expected = by_tree(backend, prompt, TOPICS), alone(backend, prompt, TOPICS)
    assert found == pytest.approx(expected, abs=0.05)  # the tree skips some nodes, and sums more spellings


def test_on_a_hybrid_model_whose_branches_take_turns():
    backend, options = load(tiny_model("qwen35")), ["11", "12", "21", "22", "31", "32"]
    assert not backend.fork_slots
    found, expected = by_tree(backend, "Which is it? " * 4, options), alone(backend, "Which is it? " * 4, options)
    assert found == pytest.approx(expected, abs=0.005)
