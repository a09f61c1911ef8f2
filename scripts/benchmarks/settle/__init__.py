"""Times `settle` against fixed thinking budgets, and counts right answers.

    python -m scripts.benchmarks settle RESULTS.jsonl --problems FILE    lines of {question, answer: integer}
    python -m scripts.benchmarks settle RESULTS.jsonl --documents FILE   labelled documents, also against llama-server
    python -m scripts.benchmarks settle TRACES.jsonl --problems FILE --tune

The split `test` is asked in rounds. Each way of thinking gets each round in turn, on a fresh server, and a case's time
runs from its request to its reply. With --tune, the thoughts of the split `tune` are recorded once, with their trials,
and the settling rule is replayed on them. Results are appended to the file, and an interrupted run resumes from it.
"""

import argparse
from pathlib import Path

from scripts.benchmarks.harness.client import ours
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.peer import DEFAULTS, add_peer_option, both_commands
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.settle import live, replay, report, traces
from scripts.benchmarks.settle.cases import Case, documents, problems

_ROUND = 20  # cases


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    cases = parser.add_mutually_exclusive_group(required=True)
    cases.add_argument("--problems", type=Path)
    cases.add_argument("--documents", type=Path)
    parser.add_argument("--tune", action="store_true", help="record traces, and replay the rule on them")
    parser.add_argument("--count", type=int, default=40, help="cases")
    parser.add_argument("--parallel", type=int, default=4, help="cases in flight")
    parser.add_argument("--skip", action="append", default=[], choices=[live.QUARTER, live.NONE, DEFAULTS])
    parser.add_argument("--unsettled", type=int, default=2, help="long thoughts to time again, cut before they settle")
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")
    add_model_option(parser)
    add_peer_option(parser)


def run(options: argparse.Namespace) -> None:
    path, split = options.problems or options.documents, "tune" if options.tune else "test"
    cases = (problems if options.problems else documents)(path, split)[: options.count]
    setting = {"model": options.model, "of": path.name, "split": split}
    setting |= {} if options.tune else {"parallel": options.parallel}
    results = Results(options.results, setting, "model, load or set of cases")
    if options.tune:
        done = {each["case"] for each in results.all}
        if left := [case for case in cases if case.number not in done]:
            traces.record(options.model, left, options.parallel, results)
        print(replay.report(cases, results.all))
        return
    _time_all(options, cases, results)
    print(report.tables(results.all))
    if options.chart:
        options.chart.write_text(report.chart(results.all))


def _time_all(options: argparse.Namespace, cases: list[Case], results: Results) -> None:
    context = options.parallel * cases[0].context
    own = ours(options.model, options.parallel, context)
    commands = {way: own for way in live.BUDGET_SHARES if way not in (DEFAULTS, *options.skip)}
    if options.documents and DEFAULTS not in options.skip:
        commands[DEFAULTS] = both_commands(options.peer, model_file(options.model), options.parallel, context)[1]
    for turn, start in enumerate(range(0, len(cases), _ROUND)):
        for way in list(commands)[:: -1 if turn % 2 else 1]:
            live.time_round(way, commands[way], cases[start : start + _ROUND], options.parallel, results)
    live.time_unsettled(own, cases, options.unsettled, results)
