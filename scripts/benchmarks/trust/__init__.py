"""Measures `confidence` and `grounded` on labelled documents.

    python -m scripts.benchmarks trust RESULTS.jsonl DOCUMENTS.jsonl.xz               the split `test`
    python -m scripts.benchmarks trust RESULTS.jsonl DOCUMENTS.jsonl.xz --split tune  also prints fitted weights
    python -m scripts.benchmarks trust RESULTS.jsonl DOCUMENTS.jsonl.xz --timed 12    also times that many documents

A document is {set, id, split, instruction, text, schema, expected}. Results are appended to RESULTS.jsonl, and an
interrupted run resumes from that file.
"""

import argparse
import asyncio
import sys
from pathlib import Path

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.documents import interleaved, read_sets
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.trust import fitting, report
from scripts.benchmarks.trust.asking import PLAIN, THOUGHT, TIMED, Asker
from thinkstrict.runtime.loading import open_host

_ROOM = 1024  # tokens of KV cache for a document and its answers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    parser.add_argument("documents", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    parser.add_argument("--count", type=int, default=25, help="documents of each set")
    parser.add_argument("--thoughts", type=int, default=25, help="how many of those are also asked with a thought")
    parser.add_argument("--budget", type=int, default=256, help="the thinking budget, in tokens")
    parser.add_argument("--timed", type=int, default=0, help="documents to time, one at a time")
    parser.add_argument("--parallel", type=int, default=12)
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    setting = {"model": options.model, "budget": options.budget, "split": options.split}
    results = Results(options.results, setting, "model, budget or split")
    sets, done = read_sets(options.documents, options.split), {(each["arm"], each["id"]) for each in results.all}
    wanted = {
        PLAIN: [each for own in sets for each in own[: options.count]],
        THOUGHT: [each for own in sets for each in own[: options.thoughts]],
        TIMED: interleaved(sets)[: options.timed],
    }
    left = {arm: [each for each in own if (arm, each["id"]) not in done] for arm, own in wanted.items()}
    if any(left.values()):
        asyncio.run(_ask_all(options, left, results))
    print(report.tables(results.all))
    if options.split == "tune":
        print(f"\n{fitting.fitted(results.all)}")
    if options.chart:
        options.chart.write_text(report.chart(results.all))


async def _ask_all(options: argparse.Namespace, left: dict[str, list[Json]], results: Results) -> None:
    context = options.parallel * (options.budget + _ROOM)
    host = open_host(options.model, parallel=options.parallel, ctx=context)
    await host.start()
    asker = Asker(host, options.budget)
    ways = {PLAIN: asker.at_once, THOUGHT: asker.after_thought, TIMED: asker.timed}

    async def ask(arm: str, document: Json, places: asyncio.Semaphore) -> None:
        async with places:
            own = {"set": document["set"], "id": document["id"]}
            results.add([own | each for each in await ways[arm](document)])
            print(f"{arm}: {document['id']}", file=sys.stderr, flush=True)

    try:
        for arm, documents in left.items():
            places = asyncio.Semaphore(1 if arm == TIMED else options.parallel)
            await asyncio.gather(*(ask(arm, each, places) for each in documents))
    finally:
        await host.close()
