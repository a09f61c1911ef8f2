"""Times each way of thinking on a running server."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from grammars import compile_schema
from scripts.benchmarks.harness.client import Json, Server, running
from scripts.benchmarks.harness.peer import DEFAULTS
from scripts.benchmarks.harness.results import Results
from scripts.benchmarks.settle.cases import Case
from thinkstrict.prompt.ask import Constraint
from thinkstrict.prompt.hints import describe

SETTLE, FULL, QUARTER, NONE = "settle", "the full budget", "a quarter of the budget", "no thought"
BUDGET_SHARES = {SETTLE: 1.0, FULL: 1.0, DEFAULTS: 1.0, QUARTER: 0.25, NONE: 0.0}
ALONE = {SETTLE: "settle, alone", FULL: "the full budget, alone"}


def time_round(way: str, command: list[str], cases: list[Case], parallel: int, results: Results) -> None:
    """Asks a fresh server the cases that have no result yet, with `parallel` of them in flight."""
    done = {each["case"] for each in results.all if each["way"] == way}
    if left := [case for case in cases if case.number not in done]:
        with running(command) as server, ThreadPoolExecutor(parallel) as pool:
            results.add(list(pool.map(partial(_ask, server, way), left)))
        print(f"{way}: cases {left[0].number + 1} to {left[-1].number + 1} are done", file=sys.stderr, flush=True)


def time_unsettled(command: list[str], cases: list[Case], count: int, results: Results) -> None:
    """Asks the cases with the longest thoughts again, alone, with a quarter of the budget, which cuts them first."""
    done = {each["case"] for each in results.all if each["way"] == ALONE[SETTLE]}
    longest = sorted((each for each in results.all if each["way"] == SETTLE), key=lambda each: -each["tokens"])
    for turn, result in enumerate(longest[:count]):
        if result["case"] not in done:
            case, ways = cases[result["case"]], list(ALONE)[:: -1 if turn % 2 else 1]
            case = case._replace(budget=case.budget // 4)
            with running(command) as server:
                asked = [_ask(server, way, case, cache_prompt=False) | {"way": ALONE[way]} for way in ways]
            results.add(asked)


def _ask(server: Server, way: str, case: Case, **fields: bool) -> Json:
    prompt = case.prompt
    if way == DEFAULTS:  # it does not show the schema to the model
        prompt = describe(Constraint("json_schema", case.schema), compile_schema(case.schema)).around(prompt)
    request: Json = case.request(round(case.budget * BUDGET_SHARES[way]), settle=way == SETTLE) | fields
    began = time.perf_counter()
    reply = server.ask(prompt, **request)
    return {
        "way": way,
        "case": case.number,
        "seconds": time.perf_counter() - began,
        "tokens": reply["usage"]["completion_tokens"],
        "ended_by": reply.get("thinkstrict", {}).get("thought_ended_by"),
        "right": case.marks(reply["content"] if reply["choices"][0]["finish_reason"] == "stop" else None),
    }
