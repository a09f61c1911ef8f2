"""Measures how often the threshold of `evaluate --precision` fails, and how many values it accepts.

    python -m scripts.benchmarks threshold                         on simulated inputs
    python -m scripts.benchmarks threshold --trust RESULTS.jsonl   on the grounded replies of the trust benchmark
    python -m scripts.benchmarks threshold --run LABELS REPLIES    on a stored run

Labelled sets are drawn from a known population, on which a threshold's true precision is then read off. Stored
replies are also split at random, into inputs that give the threshold and inputs that try it. No model is needed.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from scripts.benchmarks.harness.results import table
from thinkstrict.extraction.evaluation.cases import cases_of, replies_to
from thinkstrict.extraction.evaluation.scored import scored
from thinkstrict.extraction.evaluation.scoring import Scorer
from thinkstrict.extraction.evaluation.threshold import Search
from thinkstrict.extraction.labelled import read_labels
from thinkstrict.extraction.labelled_files import FileFinder
from thinkstrict.extraction.run import Run

_POPULATION, _SHOWN = 20_000, 0.7  # simulated inputs; the share of a split that gives the threshold


class Inputs(NamedTuple):
    """A row for each input. A confidence of -1 fills a row up, and one of 0 is of a value that can't pass."""

    confidence: NDArray[Any]
    right: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "Inputs":
        return Inputs(self.confidence[rows], self.right[rows])

    def threshold(self, precision: float) -> float | None:
        rows, columns = np.nonzero(self.confidence > 0)
        return Search(self.confidence[rows, columns], self.right[rows, columns], rows).threshold(precision)

    def passing(self, threshold: float) -> tuple[float, float, float]:
        """The share of values that pass, and how many of those are right: in the mean input, and of all."""
        passes = self.confidence >= threshold
        counts, right = passes.sum(1), (passes & self.right).sum(1)
        if not counts.any():
            return 0.0, 1.0, 1.0
        by_input = (right[counts > 0] / counts[counts > 0]).mean()
        return counts.sum() / (self.confidence >= 0).sum(), by_input, right.sum() / counts.sum()


def worlds(random: np.random.Generator, size: int, precision: float) -> Iterator[tuple[str, Inputs]]:
    def chances(values: int, alike: float) -> NDArray[Any]:
        """Uniform, and correlated within an input."""
        own, shared = random.normal(size=(size, values)), random.normal(size=(size, 1))
        return np.asarray(ndtr(alike**0.5 * shared + (1 - alike) ** 0.5 * own))

    one, four, ten = (random.beta(2, 0.4, (size, values)) for values in (1, 4, 10))
    yield "one value an input", Inputs(one, chances(1, 0) < one)
    yield "4 values, whose errors go together", Inputs(four, chances(4, 0.5) < four)
    yield "4 values, with too much confidence", Inputs(four, chances(4, 0.5) < four**3)
    yield "4 values, and the surest are often wrong", Inputs(four, chances(4, 0.5) < four - 0.3 * (four > 0.9999))
    short = precision - 0.005
    yield "one value, just short at any confidence", Inputs(one, chances(1, 0) < short)
    yield "10 values, all right or all wrong, just short", Inputs(ten, chances(10, 1) < short)
    lengths = random.geometric(0.25, (size, 1)).clip(max=30)
    lists = np.where(np.arange(30) < lengths, random.beta(2, 0.4, (size, 30)), -1)
    yield "1 to 30 values, and long inputs are worse", Inputs(lists, chances(30, 0.5) < lists - 0.005 * lengths)


def drawn(population: Inputs, count: int, precision: float, trials: int, random: np.random.Generator) -> NDArray[Any]:
    """A row for each trial that found a threshold, with what that passes in the population."""
    samples = (population.take(random.integers(len(population.right), size=count)) for _ in range(trials))
    found = (each.threshold(precision) for each in samples)
    return np.array([population.passing(each) for each in found if each is not None]).reshape(-1, 3)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trust", type=Path, help="the results of the trust benchmark")
    parser.add_argument("--run", type=Path, nargs=2, metavar=("LABELS", "REPLIES"))
    parser.add_argument("--precision", type=float, nargs="+", default=[0.9, 0.95])
    parser.add_argument("--inputs", type=int, nargs="+", default=[100, 400], help="in a labelled set that is drawn")
    parser.add_argument("--trials", type=int, default=500)


def run(options: argparse.Namespace) -> None:
    random, trials, rows = np.random.default_rng(0), options.trials, []
    stored = _of_trust(options.trust) if options.trust else _of_run(*options.run) if options.run else None
    for precision in options.precision:
        for name, population in [("stored", stored)] if stored else worlds(random, _POPULATION, precision):
            for count in options.inputs:
                outcomes = drawn(population, count, precision, trials, random)
                rows.append([precision, name, f"{count} drawn", *_shares(outcomes, precision, trials)])
        if stored:
            outcomes = _splits(stored, precision, trials, random)
            rows.append([precision, "stored", "split", *_shares(outcomes, precision, trials)])
            print(f"The threshold for {precision}, from all {len(stored.right)} inputs: {_told(stored, precision)}.")
    print(table(["precision", "replies", "inputs", "found", "accepted", "fails by input", "fails by value"], rows))


def _told(stored: Inputs, precision: float) -> str:
    if (threshold := stored.threshold(precision)) is None:
        return "none"
    accepted, _, right = stored.passing(threshold)
    return f"{threshold:.4f}; {accepted:.0%} of the values pass, and {right:.1%} of those are right"


def _splits(stored: Inputs, precision: float, trials: int, random: np.random.Generator) -> NDArray[Any]:
    outcomes = []
    for _ in range(trials):
        shown, held = np.split(random.permutation(len(stored.right)), [round(_SHOWN * len(stored.right))])
        if (threshold := stored.take(shown).threshold(precision)) is not None:
            outcomes.append(stored.take(held).passing(threshold))
    return np.array(outcomes).reshape(-1, 3)


def _shares(outcomes: NDArray[Any], precision: float, trials: int) -> list[str]:
    accepted = f"{outcomes[:, 0].mean():.0%}" if len(outcomes) else ""
    failures = (outcomes[:, 1:] < precision).sum(0) / trials
    return [f"{len(outcomes) / trials:.0%}", accepted, *(f"{each:.1%}" for each in failures)]


def _of_trust(path: Path) -> Inputs:
    results = (each for each in map(json.loads, path.read_text("utf-8").splitlines()) if each["arm"] == "grounded")
    return _padded([[(field["confidence"], field["right"]) for field in each["fields"]] for each in results])


def _of_run(labels: Path, replies: Path) -> Inputs:
    with Run(replies, is_locked=False) as run:
        cases = cases_of(read_labels(labels, run.task.answer_schema), run.task.prompt, FileFinder())
        inputs = scored(cases, replies_to(cases, run), Scorer(run.task.answer_schema))
        return _padded(
            [[(each.field.confidence if each.field else 0, each.is_right) for each in own.scores] for own in inputs]
        )


def _padded(inputs: list[list[tuple[float, bool]]]) -> Inputs:
    width = max(map(len, inputs))
    cells = np.array([[*each, *[(-1, False)] * (width - len(each))] for each in inputs], float)
    return Inputs(cells[..., 0], cells[..., 1] > 0)
