"""Measures one stream's tokens per second on an idle machine, and while another program keeps one core busy.

    python -m scripts.benchmarks busy --before CHECKOUT

The servers take turns.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
from collections.abc import Iterator

from scripts.benchmarks.harness.client import Server, add_before_option, all_running, before_and_now, ours
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.prompts import STORY
from scripts.benchmarks.harness.results import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)
    add_before_option(parser)
    parser.add_argument("--rounds", type=int, default=24, help="on the idle machine; the busy one gets an eighth")
    parser.add_argument("--tokens", type=int, default=8, help="in each reply")


def run(options: argparse.Namespace) -> None:
    commands = before_and_now(options.before, ours(model_file(options.model), parallel=4))
    with all_running(commands) as servers:
        _rates(servers, 1, 1)  # so that the prompt is in the KV cache
        idle = _rates(servers, options.rounds, options.tokens)
        with _core_taken():
            busy = _rates(servers, max(1, options.rounds // 8), options.tokens)
    lines = []
    for label in commands:
        over_before = statistics.median(own / other for own, other in zip(idle[label], idle["before"], strict=True))
        alone, shared = statistics.median(idle[label]), statistics.median(busy[label])
        lines.append([label, f"{alone:.2f}", f"{over_before:.3f}", f"{shared:.2f}", f"{shared / alone:.0%}"])
    print(table(["tokens a second", "idle", "over before", "one core taken", "of its idle speed"], lines))


def _rates(servers: dict[str, Server], rounds: int, tokens: int) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {label: [] for label in servers}
    for turn in range(rounds):
        for label in list(servers)[:: -1 if turn % 2 else 1]:
            rates[label].append(tokens / servers[label].timed(STORY, max_tokens=tokens, think=False, draft=False)[0])
    return rates


@contextlib.contextmanager
def _core_taken() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) as other:
        try:
            yield
        finally:
            other.kill()
