"""Times ten yes-or-no questions on a passage of a contract: as decisions, and as one object of ten boolean fields.

    python -m scripts.benchmarks decisions CONTRACT.pdf...

The passage is from the middle of each contract. Both ways have it as their first message, and neither has a thought.
A new server reads the passage, and then answers in both ways. The time from a cold cache is the passage's and the
way's together, since two servers on a shared machine can differ in speed by more than the two ways do.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scripts.benchmarks.harness.client import Server, ours, running
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import record
from thinkstrict.documents import isolated
from thinkstrict.documents.reading import kind_of

QUESTIONS = {
    "termination": "Does the passage say how the agreement can be terminated?",
    "payment": "Does the passage require a party to make a payment?",
    "confidentiality": "Does the passage oblige a party to keep information confidential?",
    "governing_law": "Does the passage name the law that governs the agreement?",
    "liability_cap": "Does the passage limit a party's liability?",
    "indemnity": "Does the passage require one party to indemnify the other?",
    "assignment": "Does the passage restrict the assignment of the agreement?",
    "license": "Does the passage grant a license to intellectual property?",
    "notice": "Does the passage require written notice of anything?",
    "exclusivity": "Does the passage give a party an exclusive right?",
}
_PARALLEL = 4


class Run(NamedTuple):
    answers: list[bool]
    computed: int  # prompt tokens
    written: int
    seconds: float = 0.0
    cpu_seconds: float = 0.0  # the worker's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("contracts", type=Path, nargs="+")
    parser.add_argument("--words", type=int, default=250, help="in a passage")
    parser.add_argument("--threads", type=int)
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    command = ours(options.model, _PARALLEL) + (["--threads", str(options.threads)] if options.threads else [])
    steps = {"reading the passage": _read, "decisions": _as_decisions, "one object": _as_object}
    runs: dict[str, list[Run]] = {name: [] for name in steps}
    for path in options.contracts:
        words = isolated.read(path.read_bytes(), kind_of(path.name)).text.split()
        passage = " ".join(words[len(words) // 2 :][: options.words])
        with running(command) as server:
            for name, step in steps.items():
                runs[name].append(_timed(step, server, passage))
    rows = []
    for name, own in runs.items():
        _, *figures = zip(*own, strict=True)
        rows.append([name, *(f"{fmean(each):.1f}" for each in figures)])
    print(table(["mean", "tokens read", "written", "seconds", "CPU seconds"], rows))
    reading, deciding, filling = (sum(each.cpu_seconds for each in own) for own in runs.values())
    cold, cached = (reading + filling) / (reading + deciding), filling / deciding
    print(f"\nDecisions are {cold:.2f} times sooner from a cold cache, and {cached:.2f} on a cached passage.")
    _, decided, filled = ([answer for each in own for answer in each.answers] for own in runs.values())
    same = sum(one == other for one, other in zip(decided, filled, strict=True))
    print(f"They agree on {same} of {len(decided)}. Decisions say yes to {sum(decided)}, the object to {sum(filled)}.")


def _timed(step: Callable[[Server, str], Run], server: Server, passage: str) -> Run:
    worker = server.started.worker()
    assert worker
    began, cpu = time.perf_counter(), sum(worker.cpu_times()[:2])
    answered = step(server, passage)
    return answered._replace(seconds=time.perf_counter() - began, cpu_seconds=sum(worker.cpu_times()[:2]) - cpu)


def _read(server: Server, passage: str) -> Run:
    return Run([], server.ask(passage, max_tokens=0, think=False)["timings"]["prompt_n"], 0)


def _as_decisions(server: Server, passage: str) -> Run:
    body = {"input": passage, "questions": [{"type": "predicate", "instructions": each} for each in QUESTIONS.values()]}
    reply = server.http.post("/v1/decisions", json=body).raise_for_status().json()
    usage = reply["usage"]
    computed = usage["input_tokens"] - usage["input_tokens_details"]["cached_tokens"]
    return Run([each["probability"] > 0.5 for each in reply["answers"]], computed, usage["output_tokens"])


def _as_object(server: Server, passage: str) -> Run:
    schema = record(**{key: {"type": "boolean", "description": each} for key, each in QUESTIONS.items()})
    messages = [{"role": "user", "content": each} for each in (passage, "Answer for the passage above.")]
    reply = server.ask("", messages=messages, json_schema=schema, confidence=True, think=False, temperature=0)
    answer, timings = json.loads(reply["content"]), reply["timings"]
    return Run([answer[key] for key in QUESTIONS], timings["prompt_n"], timings["predicted_n"])
