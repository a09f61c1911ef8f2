"""Measures the schema compiler on a corpus of schemas with labelled instances, using llama.cpp's own matcher.

    python -m scripts.benchmarks schemas ../shared/data/maskbench-half.jsonl.xz --vocabulary MODEL.gguf

A schema passes if it compiles, loads, and its grammar alone admits every valid instance and no invalid one.
"""

import argparse
import functools
import json
import lzma
import resource
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks.schemas.judges import Verdict, judge_llguidance, judge_ours
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

HALVES = ("tuning", "held-out")
COMPILERS = ("thinkstrict", "llguidance", "llguidance-lenient")
_DIALECTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


def cases(corpus: Path, half: str | None, every: int) -> Iterator[dict[str, Any]]:
    """Yields every Nth case of the corpus that is in `half`, or in either half if that is None.

    A hash of a case's name decides its half. The compiler was tuned only on failures in the tuning half.
    """
    with lzma.open(corpus, "rt", encoding="utf-8") as lines:
        for number, line in enumerate(lines):
            if number % every == 0:
                case = json.loads(line)
                if "draft" in case and isinstance(case["schema"], dict):
                    case["schema"].setdefault("$schema", _DIALECTS[case["draft"]])
                if half in (None, HALVES[zlib.crc32(case["name"].encode()) % 2]):
                    yield case


def report(verdicts: Iterable[Verdict], *, listed: bool) -> None:
    outcomes: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    residual = unchecked = 0
    compiles, tokens = [], [np.zeros(0, np.float32)]
    for verdict in verdicts:
        outcomes[verdict.outcome] += 1
        reasons.update(reason for reason, _ in verdict.missed)
        residual += verdict.has_residual
        unchecked += len(verdict.unchecked)
        compiles.append(verdict.compile_seconds)
        tokens.append(np.array(verdict.token_seconds, np.float32))
        if listed and verdict.outcome != "passes":
            missed = [f"{reason}: {text}" for reason, text in verdict.missed]
            detail = verdict.refusal or [*verdict.unchecked, *verdict.admitted, *missed][0]
            print(f"{verdict.name}\t{verdict.outcome}\t{detail[:200]!a}")
    total = outcomes.total()
    print(f"{total} schemas; {residual} declare a residual")
    for outcome, count in outcomes.most_common():
        print(f"  {outcome}: {count} ({count / total:.2%})")
    print(f"valid instances not admitted: {dict(reasons.most_common())}")
    print(f"compiling, ms of CPU: {_spread(np.array(compiles) * 1e3)}")
    if len(seconds := np.concatenate(tokens)):
        print(f"checking and accepting one of {len(seconds)} tokens, µs: {_spread(seconds * 1e6)}")
        print(f"invalid instances that pass both the grammar and the final check: {unchecked}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory of this process: {peak / 1e6:.0f} MB")


def _spread(values: Any) -> str:
    median, high, worst = np.percentile(values, [50, 99, 100])
    return f"median {median:.1f}, 99th percentile {high:.1f}, worst {worst:.1f}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="xz-compressed JSON Lines: {name, schema, tests: [{valid, data}]}")
    parser.add_argument("--vocabulary", type=Path, help="a GGUF to tokenise with; thinkstrict needs it")
    parser.add_argument("--compiler", choices=COMPILERS, action="append", help="may be repeated; default: all")
    parser.add_argument("--half", choices=HALVES, help="default: both together")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth schema only")
    parser.add_argument("--list", action="store_true", help="print a line for each schema that does not pass")


def run(options: argparse.Namespace) -> None:
    for compiler in options.compiler or COMPILERS:
        judge: Callable[[dict[str, Any]], Verdict]
        if compiler != "thinkstrict":
            judge = functools.partial(judge_llguidance, lenient=compiler.endswith("lenient"))
        elif options.vocabulary:
            judge = functools.partial(judge_ours, vocabulary=Vocabulary.of_file(options.vocabulary))
        else:
            raise argparse.ArgumentError(
                None, "thinkstrict needs --vocabulary; `thinkstrict pull smollm3-3b` prints a GGUF's path"
            )
        print(f"== {compiler}")
        report(map(judge, cases(options.corpus, options.half, options.every)), listed=options.list)
