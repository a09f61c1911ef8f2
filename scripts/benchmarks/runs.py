"""Times the `batch` and `extract` commands against those of another checkout, each with a server of its own.

    python -m scripts.benchmarks runs --before CHECKOUT --model smollm2-135m

They take turns. Each turn has a new server, since two starts of one server can differ in speed by more than two
checkouts do. It answers one request first. Each time is that of the whole command, which writes a workbook.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from scripts.benchmarks.harness.client import add_before_option, all_running, before_and_now, ours
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import one_of, record
from scripts.launch import COMMAND

_TOWNS = ("Leeds", "Ghent", "Porto", "Turin", "Graz")
_SCHEMA = record(town=one_of(*_TOWNS), count={"type": "integer", "minimum": 0, "maximum": 99})
_JOBS = {"batch": ["batch", "rows.csv", "--prompt", "Read this order: {text}"], "extract": ["extract", "inbox"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)
    add_before_option(parser)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--count", type=int, default=100, help="rows, and files")
    parser.add_argument("--threads", type=int, help="for each server")


def run(options: argparse.Namespace) -> None:
    serve = [
        *ours(model_file(options.model), parallel=4),
        *(["--threads", str(options.threads)] if options.threads else []),
    ]
    commands = before_and_now(options.before, COMMAND)
    times: dict[str, dict[str, list[tuple[float, float]]]] = {name: {label: [] for label in commands} for name in _JOBS}
    with tempfile.TemporaryDirectory() as folder:
        _write_inputs(Path(folder), options.count)
        for turn in range(options.rounds):
            for label, server in list(before_and_now(options.before, serve).items())[:: -1 if turn % 2 else 1]:
                with all_running({label: server}) as running:
                    running[label].ask("Send 3 lamps.", json_schema=_SCHEMA, confidence=True)  # it loads what it needs
                    for name, job in _JOBS.items():
                        flags = ["--url", running[label].started.url, "--output", f"{name}-{label}-{turn}.xlsx"]
                        times[name][label].append(_timed([*commands[label], *job, *flags], folder))
    lines = []
    for name, by_label in times.items():
        for label, own in by_label.items():
            ratios = [one[0] / other[0] for one, other in zip(own, by_label["before"], strict=True)]
            medians = [f"{statistics.median(each):.2f}" for each in zip(*own, strict=True)]
            spread = f"{statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})"
            lines.append([f"{name}, {label}", medians[0], spread, medians[1]])
    print(table([f"{options.count:,} inputs", "seconds", "over before", "the command's own CPU seconds"], lines))


def _write_inputs(folder: Path, count: int) -> None:
    texts = [f"Order {n}: send {2 + n % 97} lamps to {_TOWNS[n % len(_TOWNS)]}." for n in range(count)]
    (folder / "schema.json").write_text(json.dumps(_SCHEMA))
    (folder / "rows.csv").write_text("\n".join(["text", *texts]))
    (folder / "inbox").mkdir()
    for number, text in enumerate(texts):
        (folder / "inbox" / f"{number:05}.txt").write_text(text)


def _timed(command: list[str], folder: str) -> tuple[float, float]:
    """Seconds by the clock, and of CPU."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command, "--schema", "schema.json", "--temperature", "0"], cwd=folder, check=True)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
