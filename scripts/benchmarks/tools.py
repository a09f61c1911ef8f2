"""Counts right tool calls under `tool_choice: "auto"`, beside llama-server.

    python -m scripts.benchmarks tools RESULTS.jsonl REQUESTS.jsonl.xz

A request is {set, id, split, messages, tools, expected}. `expected` lists the calls, in any order, with the accepted
values of each argument, where "" means that it may be left out. Results are appended to RESULTS.jsonl, and an
interrupted run resumes from that file.
"""

import argparse
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from scripts.benchmarks.harness.client import Json, Server, running
from scripts.benchmarks.harness.documents import read_sets
from scripts.benchmarks.harness.model import add_model_option, model_file
from scripts.benchmarks.harness.peer import DEFAULTS, OURS, add_peer_option, both_commands
from scripts.benchmarks.harness.results import Results, table

_PARALLEL, _ANSWER_TOKENS = 4, 400
_PARSED = "llama-server, if the client parses its text"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path)
    parser.add_argument("requests", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    parser.add_argument("--count", type=int, default=10, help="requests of each set")
    parser.add_argument("--budget", type=int, default=256, help="the thinking budget, in tokens; 0 turns thinking off")
    add_model_option(parser)
    add_peer_option(parser)


def run(options: argparse.Namespace) -> None:
    setting = {"model": options.model, "budget": options.budget, "split": options.split}
    results = Results(options.results, setting, "model, budget or split")
    requests = [each for own in read_sets(options.requests, options.split) for each in own[: options.count]]
    commands = both_commands(options.peer, model_file(options.model), _PARALLEL)
    for label, command in zip((OURS, DEFAULTS), commands, strict=True):
        done = {each["id"] for each in results.all if each["server"] == label}
        if left := [each for each in requests if each["id"] not in done]:
            with running(command) as server, ThreadPoolExecutor(_PARALLEL) as pool:
                for result in pool.map(partial(_ask, server, options.budget), left):
                    results.add([result | {"server": label}])
    expected = {each["id"]: each["expected"] for each in requests}
    asked = [each for each in results.all if each["id"] in expected]
    parsed = [
        each | {"server": _PARSED, "right": are_right(each["calls"] or _written(each["content"]), expected[each["id"]])}
        for each in asked
        if each["server"] == DEFAULTS
    ]
    print(_report(asked + parsed))


def _ask(server: Server, budget: int, request: Json) -> Json:
    reply = server.ask(
        "",
        messages=request["messages"],
        tools=request["tools"],
        chat_template_kwargs={"enable_thinking": budget > 0},
        reasoning_budget_tokens=budget,
        max_tokens=budget + _ANSWER_TOKENS,
        temperature=0,
    )
    calls = [each["function"] for each in reply.get("tool_calls") or ()]
    is_right = are_right(calls, request["expected"])
    return {"set": request["set"], "id": request["id"], "right": is_right, "calls": calls, "content": reply["content"]}


def _written(content: str) -> list[Json]:
    """The calls that a server left in a reply's text, as llama-server does with SmolLM3's."""
    calls = []
    for text in re.findall(r"<tool_call>(.*?)</tool_call>", content, re.DOTALL):
        with suppress(ValueError, LookupError, TypeError):
            call = json.loads(text)
            calls.append({"name": call["name"], "arguments": json.dumps(call["arguments"])})
    return calls


def are_right(calls: list[Json], expected: list[Json]) -> bool:
    try:
        made = [(call["name"], json.loads(call["arguments"])) for call in calls]
    except ValueError:
        return False
    return len(made) == len(expected) and any(
        all(
            name == own["name"] and _fits(given, own["arguments"])
            for (name, given), own in zip(order, expected, strict=True)
        )
        for order in itertools.permutations(made)
    )


def _fits(given: Any, accepted: Any) -> bool:
    """An accepted object has a list of accepted values for each key."""
    if isinstance(accepted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= accepted.keys()
            and all(any(_fits(given.get(key, ""), each) for each in options) for key, options in accepted.items())
        )
    if isinstance(accepted, list):
        return isinstance(given, list) and len(given) == len(accepted) and all(map(_fits, given, accepted))
    return bool(_normal(given) == _normal(accepted))


def _normal(value: Any) -> Any:
    """Strings are compared by their letters and digits, in any case. One that has neither counts as absent."""
    return ("".join(filter(str.isalnum, value.casefold())) or None) if isinstance(value, str) else value


def _report(results: list[Json]) -> str:
    sets = list(dict.fromkeys(each["set"] for each in results))

    def count(label: str, among: list[str]) -> str:
        marks = [each["right"] for each in results if each["server"] == label and each["set"] in among]
        return f"{sum(marks)} of {len(marks)}"

    rows = [
        [label, *(count(label, [each]) for each in sets), count(label, sets)] for label in (OURS, DEFAULTS, _PARSED)
    ]
    return table(["right", *sets, "all"], rows)
