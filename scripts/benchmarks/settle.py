"""Times `settle` against fixed thinking budgets, and counts right answers.

    python -m scripts.benchmarks settle RESULTS.jsonl --problems FILE     lines of {question, answer: integer}
    python -m scripts.benchmarks settle RESULTS.jsonl --documents FILE    the split `test`, also against llama-server

The cases are sent in groups. Each way of thinking gets each group in turn, on a fresh server, and a case's time runs
from its request to its reply. Results are appended to RESULTS.jsonl, and an interrupted run resumes from that file.
"""

import argparse
import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from grammars import compile_schema
from scripts.benchmarks.harness.client import Json, Server, ours, running
from scripts.benchmarks.harness.documents import interleaved, normal, prompt_for, read_sets
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.peer import DEFAULTS, add_peer_option, both_commands
from scripts.benchmarks.harness.results import Results, svg, table
from scripts.benchmarks.harness.shorthand import INTEGER, record
from thinkstrict.prompt.ask import Constraint
from thinkstrict.prompt.hints import describe

SETTLE, FULL = "settle", "the full budget"
_BUDGET_SHARES = {SETTLE: 1.0, FULL: 1.0, DEFAULTS: 1.0, "a quarter of the budget": 0.25, "no thought": 0.0}
_PROBLEM_BUDGET, _DOCUMENT_BUDGET = 1280, 512
_ANSWER_TOKENS = 400
_ROOM = 1024  # tokens of KV cache for a case's prompt and answer


class Case(NamedTuple):
    prompt: str
    schema: Json
    expected: Json
    budget: int
    temperature: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    cases = parser.add_mutually_exclusive_group(required=True)
    cases.add_argument("--problems", type=Path)
    cases.add_argument("--documents", type=Path)
    parser.add_argument("--count", type=int, default=40, help="cases")
    parser.add_argument("--parallel", type=int, default=20, help="cases in a group")
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")
    add_model_option(parser)
    add_peer_option(parser)


def run(options: argparse.Namespace) -> None:
    setting = {"model": options.model, "parallel": options.parallel, "of": (options.problems or options.documents).name}
    results = Results(options.results, setting, "model, group size or set of cases")
    cases = _cases(options)[: options.count]
    context = options.parallel * (cases[0].budget + _ROOM)
    commands = {way: ours(options.model, options.parallel, context) for way in _BUDGET_SHARES if way != DEFAULTS}
    if options.documents:
        commands[DEFAULTS] = both_commands(options.peer, model_file(options.model), options.parallel, context)[1]
    done = {(each["way"], each["case"]) for each in results.all}
    for start, way in itertools.product(range(0, len(cases), options.parallel), commands):
        if left := [n for n in range(start, min(start + options.parallel, len(cases))) if (way, n) not in done]:
            with running(commands[way]) as server, ThreadPoolExecutor(len(left)) as pool:
                results.add(list(pool.map(partial(_ask, server, way), left, [cases[n] for n in left])))
            print(f"{way}: cases {left[0] + 1} to {left[-1] + 1} are done", file=sys.stderr, flush=True)
    print(report(results.all))
    if options.chart:
        options.chart.write_text(chart(results.all))


def _cases(options: argparse.Namespace) -> list[Case]:
    if options.problems:
        return [
            Case(each["question"], record(answer=INTEGER), {"answer": each["answer"]}, _PROBLEM_BUDGET, 0.6)
            for each in map(json.loads, options.problems.read_text("utf-8").splitlines())
        ]
    return [
        Case(prompt_for(each), each["schema"], each["expected"], _DOCUMENT_BUDGET, 0)
        for each in interleaved(read_sets(options.documents, "test"))
    ]


def _ask(server: Server, way: str, number: int, case: Case) -> Json:
    prompt, budget = case.prompt, round(case.budget * _BUDGET_SHARES[way])
    if way == DEFAULTS:  # it does not show the schema to the model
        prompt = describe(Constraint("json_schema", case.schema), compile_schema(case.schema)).around(prompt)
    began = time.perf_counter()
    reply = server.ask(
        prompt,
        response_format={"type": "json_schema", "json_schema": {"name": "answer", "schema": case.schema}},
        chat_template_kwargs={"enable_thinking": budget > 0},
        reasoning_budget_tokens=budget,
        max_tokens=budget + _ANSWER_TOKENS,
        temperature=case.temperature,
        seed=number,
        settle=way == SETTLE,
    )
    seconds = time.perf_counter() - began
    is_whole = reply["choices"][0]["finish_reason"] == "stop"
    answer = json.loads(reply["content"]) if is_whole else {}
    return {
        "way": way,
        "case": number,
        "seconds": seconds,
        "tokens": reply["usage"]["completion_tokens"],
        "ended_by": reply.get("thinkstrict", {}).get("thought_ended_by"),
        "right": [is_whole and normal(answer.get(key)) == normal(value) for key, value in case.expected.items()],
    }


class _Total(NamedTuple):
    seconds: float
    tokens: float
    right: int
    fields: int


def _totals(results: list[Json]) -> dict[str, _Total]:
    """Seconds and tokens are means over the cases."""
    return {
        way: _Total(
            sum(each["seconds"] for each in own) / len(own),
            sum(each["tokens"] for each in own) / len(own),
            sum(sum(each["right"]) for each in own),
            sum(len(each["right"]) for each in own),
        )
        for way in _BUDGET_SHARES
        if (own := [each for each in results if each["way"] == way])
    }


def report(results: list[Json]) -> str:
    totals = _totals(results)
    rows = [
        [way, f"{own.right} of {own.fields}", f"{own.tokens:.0f}", f"{own.seconds / totals[SETTLE].seconds:.2f}"]
        for way, own in totals.items()
    ]
    endings = [each["ended_by"] for each in results if each["way"] == SETTLE]
    return (
        f"{table(['', 'right', 'tokens a case', 'time, over that of settle'], rows)}\n\n"
        f"Of {len(endings)} thoughts, {endings.count('settled')} settled."
    )


def chart(results: list[Json]) -> str:
    totals = _totals(results)
    shapes = ['<text x="12" y="22" font-weight="bold">Share right, against time (the full budget is 100%)</text>']
    widest = max(each.seconds for each in totals.values()) / totals[FULL].seconds
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = 60 + 420 * share / widest, 290 - 250 * share
        shapes += [
            f'<path d="M60 {y}H480" stroke="#d0d7de"/><text x="54" y="{y + 4}" text-anchor="end">{share:.0%}</text>',
            f'<text x="{x:.0f}" y="308" text-anchor="middle">{share:.0%}</text>',
        ]
    for way, own in totals.items():
        x, y = 60 + 420 * own.seconds / totals[FULL].seconds / widest, 290 - 250 * own.right / own.fields
        colour, lift = ("#0969da", 10) if way == SETTLE else ("#6e7781", -18)
        shapes += [
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>',
            f'<text x="{x:.0f}" y="{y - lift:.0f}" text-anchor="middle" fill="{colour}">{way}</text>',
        ]
    return svg(560, 320, shapes)
