"""Counts right answers to word problems, with and without a thought.

    python -m scripts.benchmarks quality RESULTS.jsonl --problems FILE    lines of {question, answer: integer}

Cases run concurrently. Results are appended to RESULTS.jsonl, and an interrupted run resumes from that file.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from scripts.benchmarks.harness.client import Json, Server, ours, running
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.quality import problems
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_ROOM = 640  # tokens of KV cache that a case needs in addition to its thought


def run_cases(
    options: argparse.Namespace, cases: Sequence[Any], arms: Callable[[Server, int], Iterator[Json]]
) -> list[Json]:
    setting = {"model": options.model, "budget": options.budget, "of": options.problems and options.problems.name}
    results = Results(options.results, setting, "model, budget or set of cases")
    if left := sorted(set(range(len(cases))) - {each["case"] for each in results.all}):
        command = ours(options.model, options.parallel, options.parallel * (options.budget + _ROOM))
        with ThreadPoolExecutor(options.parallel) as pool, running(command) as server:

            def run_case(case: int) -> None:
                results.add([{"case": case} | each for each in arms(server, case)])
                print(f"case {case + 1} of {len(cases)} is done", file=sys.stderr, flush=True)

            list(pool.map(run_case, left))
    return [each for each in results.all if each["case"] < len(cases)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "--problems", type=Path, required=True, help="a JSON Lines file, such as the test problems of GSM8K"
    )
    parser.add_argument("--count", type=int, default=40, help="how many of the problems to take")
    parser.add_argument("--budget", type=int, default=384, help="the thinking budget, in tokens")
    add_model_option(parser)
    parser.add_argument("--parallel", type=int, default=20)


def run(options: argparse.Namespace) -> None:
    budget = options.budget
    cases = [json.loads(line) for line in options.problems.read_text("utf-8").splitlines()[: options.count]]
    words = Vocabulary.of_file(model_file(options.model))
    print(problems.report(run_cases(options, cases, lambda to, n: problems.solve(to, words, cases[n], n, budget))))
