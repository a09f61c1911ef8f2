"""Compares a bare choice with the same choice in an object of one field: how often each is right, and how sure.

    python -m scripts.benchmarks choices MESSAGES.csv [--count 100]

The file has the columns text and topic. All of its topics are the options.
"""

import argparse
import csv
import functools
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from scripts.benchmarks.harness.client import Json, ours, running
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import one_of, record
from scripts.benchmarks.quality.shares import share

_PARALLEL = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("messages", type=Path)
    parser.add_argument("--count", type=int, default=100)
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    with options.messages.open(encoding="utf-8", newline="") as file:
        messages = list(csv.DictReader(file))
    topics = sorted({each["topic"] for each in messages})
    ways: dict[str, tuple[Json, str]] = {
        "in an object": ({"json_schema": record(topic=one_of(*topics))}, "/topic"),
        "a bare enum": ({"json_schema": one_of(*topics)}, ""),
        "`choice`": ({"guided_choice": topics}, ""),
    }
    rows = []
    with running(ours(options.model, _PARALLEL)) as server, ThreadPoolExecutor(_PARALLEL) as pool:

        def marked(constraint: Json, pointer: str, message: Json) -> tuple[bool, float, bool]:
            prompt = f"Which topic is this message about?\n\n{message['text']}"
            reply = server.ask(prompt, **constraint, confidence=True, think=False, temperature=0)
            answer = json.loads(reply["content"]) if "json_schema" in constraint else reply["content"]
            report = reply["thinkstrict"]
            is_right = (answer["topic"] if pointer else answer) == message["topic"]
            return is_right, report["fields"][pointer]["confidence"], bool(report["overruled"])

        for way, (constraint, pointer) in ways.items():
            marks = list(pool.map(functools.partial(marked, constraint, pointer), messages[: options.count]))
            means = [fmean([sure for right, sure, _ in marks if right is kind] or [0]) for kind in (True, False)]
            overruled = sum(each for *_, each in marks)
            rows.append([way, share([right for right, *_ in marks]), *(f"{each:.2f}" for each in means), overruled])
    print(table(["", "right", "mean confidence if right", "if wrong", "overruled"], rows))
