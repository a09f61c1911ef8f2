"""Measures the `extract` command: how it scales, and whether a file's kind changes its answers.

    python -m scripts.benchmarks extract --model smollm2-135m         time and memory, by pages and by files
    python -m scripts.benchmarks extract --receipts DOCUMENTS.jsonl.xz   right fields, from text and from mixed files

The command runs against a server, so that the memory is the command's own and loading the model is not timed.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scripts.benchmarks.harness.client import Json, ours, running
from scripts.benchmarks.harness.documents import read_sets, scores_of
from scripts.benchmarks.harness.files import as_docx, as_mail, as_pdf
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import table
from thinkstrict.extraction import exact
from thinkstrict.extraction.run import Run

_KINDS: dict[str, Callable[[str], bytes]] = {"pdf": as_pdf, "docx": as_docx, "eml": as_mail}
_GOODS = ("lamps", "chairs", "cables", "bolts", "hinges", "shelves")
_TOWNS = ("Leeds", "Ghent", "Porto", "Turin", "Graz", "Malmo")
_ORDER = {"type": "object", "properties": {"town": {"type": "string", "maxLength": 12}}, "required": ["town"]}
_LINES_A_PAGE = 20
_CONTEXT = 2048  # so that ten pages already make several parts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--receipts", type=Path, help="the labelled documents, of which the test receipts are used")
    parser.add_argument("--count", type=int, default=24, help="receipts")
    parser.add_argument("--keep", type=Path, help="a new folder, in which the files and workbooks are left")
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    command = ours(options.model, 8) if options.receipts else ours(options.model, 4, _CONTEXT)
    with tempfile.TemporaryDirectory() as temporary, running(command) as server:
        work, url = options.keep or Path(temporary), server.started.url
        if options.receipts:
            receipts = next(own for own in read_sets(options.receipts, "test") if own[0]["set"] == "receipt")
            print(_by_kind(work, url, receipts[: options.count]))
        else:
            print(_by_size(work, url))


def _extract(folder: Path, files: dict[str, bytes], schema: Json, *flags: str) -> tuple[float, float]:
    """Writes the workbook beside the folder. Returns the command's seconds and its peak memory in MB."""
    folder.mkdir(parents=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    folder.with_suffix(".json").write_text(json.dumps(schema))
    own = [folder.name, "--schema", f"{folder.name}.json", "--output", f"{folder.name}.xlsx", "--temperature", "0"]
    began = time.perf_counter()
    command = [sys.executable, "-m", "thinkstrict", "extract", *own, "--no-think", *flags]
    with subprocess.Popen(command, cwd=folder.parent) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"extract failed on {folder.name}")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def _by_size(work: Path, url: str) -> str:
    dice = random.Random(0)

    def lines(count: int) -> str:
        return "\n".join(
            f"We sent {dice.randint(2, 99)} {dice.choice(_GOODS)} to {dice.choice(_TOWNS)}." for _ in range(count)
        )

    rows = []
    for pages in (10, 100):
        file = as_pdf(*(lines(_LINES_A_PAGE) for _ in range(pages)))
        seconds, megabytes = _extract(work / f"pages-{pages}", {"long.pdf": file}, _ORDER, "--url", url)
        rows.append((f"a PDF of {pages} pages", f"{seconds:.1f}", f"{seconds / pages:.3f}", f"{megabytes:.0f}"))
    for count in (100, 1000):
        kinds = zip(range(count), itertools.cycle(_KINDS))
        files = {f"{number}.{kind}": _KINDS[kind](f"Order {number}. {lines(1)}") for number, kind in kinds}
        seconds, megabytes = _extract(work / f"files-{count}", files, _ORDER, "--url", url)
        rows.append((f"{count:,} files", f"{seconds:.1f}", f"{seconds / count:.3f}", f"{megabytes:.0f}"))
    return table(["", "seconds", "for each page or file", "peak MB"], rows)


def _by_kind(work: Path, url: str, receipts: list[Json]) -> str:
    kinds = list(itertools.islice(itertools.cycle(_KINDS), len(receipts)))
    folders = {
        "text": {f"{n:03}.txt": each["text"].encode() for n, each in enumerate(receipts)},
        "mixed": {f"{n:03}.{kinds[n]}": _KINDS[kinds[n]](each["text"]) for n, each in enumerate(receipts)},
    }
    rows = []
    for name, files in folders.items():
        _extract(work / name, files, receipts[0]["schema"], "--url", url, "--prompt", receipts[0]["instruction"])
        with Run(work / f"{name}.xlsx") as stored:
            answers = [None if each.error else exact.dumps(each.exact_answer) for each in stored.lines]
        marks = [[each.is_right for each in scores_of(*pair)] for pair in zip(receipts, answers, strict=True)]
        groups = [
            [own for own, each in zip(marks, kinds, strict=True) if kind in (None, each)] for kind in (None, *_KINDS)
        ]
        rows.append([name, *(f"{sum(map(sum, own))} of {sum(map(len, own))}" for own in groups)])
    return table(["right fields, from", "all", *(f"those that become .{kind}" for kind in _KINDS)], rows)
