"""Measures how resuming a run and updating its table grow with the rows, when a tenth of them have been corrected.

    python -m scripts.benchmarks resume

A run of smollm2-135m on one bill is stored again for as many files, so that no time is the model's. Each figure is the
whole `extract` command, less what it takes for that one bill. Before the second, one file is added at the top, so that
every row moves.
"""

import argparse
import csv
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import openpyxl

from scripts.benchmarks.harness.client import ours, running
from scripts.benchmarks.harness.results import table
from scripts.launch import COMMAND

_FIELDS = "seller, day date, total number, items[].name, items[].count integer"
#: A prefill, which leaves the model only the closing brace.
_ANSWER = (
    '{"seller": "Huber", "day": "2031-03-01", "total": 19.90, '
    '"items": [{"name": "lamp", "count": 2}, {"name": "desk", "count": 1}]'
)
_BILL = "Huber, 1 March 2031: 2 of the lamp and 1 desk, 19.90 in all. Number {}.\n"
_CORRECTED = 10  # one row in so many


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])


def run(options: argparse.Namespace) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as work, running([*ours("smollm2-135m", 1), "--threads", "1"]) as server:
        for name in ("out.xlsx", "out.csv"):
            for rows in options.rows:
                *seconds, megabytes = _measure(Path(work, f"{name}-{rows}", name), rows, server.started.url)
                figures = [f"{each:.1f} ({1000 * each / rows:.2f})" for each in seconds]
                lines.append([name[3:], f"{rows:,}", *figures, f"{megabytes:.0f}"])
    header = ["CPU seconds (ms a row)", "rows", "resume and write", "read back and update", "resume again", "peak MB"]
    print(table(header, lines))


def _measure(output: Path, rows: int, url: str) -> tuple[float, float, float, float]:
    (inbox := output.parent / "inbox").mkdir(parents=True)
    (inbox / "000001.txt").write_text(_BILL.format(1))
    _extract(output, url)
    fixed, _ = _extract(output, url)
    stored = output.with_name(f"{output.name}.jsonl")
    line = stored.read_text()
    with stored.open("a") as file:
        for number in range(2, rows + 1):
            (inbox / f"{number:06}.txt").write_text(text := _BILL.format(number))
            own = line.replace("000001.txt", f"{number:06}.txt").replace('{"row": 1,', f'{{"row": {number},')
            file.write(own.replace(json.loads(line)["input"]["sha256"], hashlib.sha256(text.encode()).hexdigest()))
    written, _ = _extract(output, url)
    _correct(output)
    (inbox / "000000.txt").write_text(_BILL.format(1))
    updated, megabytes = _extract(output, url)
    again, _ = _extract(output, url)
    if (labels := len(Path(f"{output}.labels.jsonl").read_text().splitlines())) != rows // _CORRECTED:
        sys.exit(f"{rows // _CORRECTED} rows of {output.name} were corrected, and it has {labels} labels")
    return written - fixed, updated - fixed, again - fixed, megabytes


def _correct(output: Path) -> None:
    """Changes the total in a tenth of the rows, and adds a formula to each of those."""
    if output.suffix == ".xlsx":
        sheet = (book := openpyxl.load_workbook(output))["answers"]
        for row in range(1 + _CORRECTED, sheet.max_row + 1, _CORRECTED):
            sheet[f"D{row}"], sheet[f"J{row}"] = row, f"=D{row}*2"
        book.save(output)
        return
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = [[*row, ""] for row in csv.reader(file)]
    for index in range(_CORRECTED, len(rows), _CORRECTED):
        rows[index][3], rows[index][-1] = str(index), f"=D{index + 1}*2"
    with output.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def _extract(output: Path, url: str) -> tuple[float, float]:
    """The command's CPU seconds, and its peak memory in MB."""
    flags = ["--fields", _FIELDS, "--prefill", _ANSWER, "--no-grounded", "--url", url, "--output", output.name]
    with subprocess.Popen([*COMMAND, "extract", "inbox", *flags], cwd=output.parent, stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status):
        sys.exit(f"extract failed on {output}: {said}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
