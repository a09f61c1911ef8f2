"""Sends a ten-turn tool conversation in each dialect, and measures how much of each prompt came from the KV cache.

    python -m scripts.benchmarks conversation

Turns alternate between a question and a tool's result. Some demand a call, some have a schema, a system message is
added late, and the system prompt has a billing line that changes. The replies in the history are fixed texts.
"""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import httpx

from scripts.benchmarks.harness.client import Json, ours, running
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import INTEGER, TEXT, record

_RULES = "You keep the stock of a pottery shop. Look each item up before you answer, and never guess a number."
_TOOL: Json = {"name": "stock", "description": "Counts an item in the store room.", "parameters": record(item=TEXT)}
_ITEMS = ["cups", "plates", "bowls", "jugs", "vases"]


class Dialect(NamedTuple):
    route: str
    key: str  # of the messages
    tool: Json
    call: Callable[[str], Json]
    result: Callable[[str], Json]
    demand: Json  # the fields that demand a call


def _anthropic_call(item: str) -> Json:
    return {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "stock", "input": {"item": item}}]}


def _call(arguments: Any) -> Json:
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "stock", "arguments": arguments}}]}


_CHAT = Dialect(
    "/v1/chat/completions",
    "messages",
    {"type": "function", "function": _TOOL},
    lambda item: _call(json.dumps({"item": item})),
    lambda text: {"role": "tool", "tool_call_id": "c", "content": text},
    {"tool_choice": "required"},
)
DIALECTS = {
    "chat completions": _CHAT,
    "Responses": Dialect(
        "/v1/responses",
        "input",
        {"type": "function"} | _TOOL,
        lambda item: {
            "type": "function_call",
            "call_id": "c",
            "name": "stock",
            "arguments": json.dumps({"item": item}),
        },
        lambda text: {"type": "function_call_output", "call_id": "c", "output": text},
        _CHAT.demand,
    ),
    "Messages": Dialect(
        "/v1/messages",
        "messages",
        {"name": "stock", "description": _TOOL["description"], "input_schema": _TOOL["parameters"]},
        _anthropic_call,
        lambda text: {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": text}]},
        {"tool_choice": {"type": "any"}},
    ),
    "Ollama": _CHAT._replace(route="/api/chat", call=lambda item: _call({"item": item}), demand={}),
}


def _turns(dialect: Dialect) -> Iterator[tuple[list[Json], Json]]:
    """Each turn's messages, and its own fields."""
    messages: list[Json] = []
    for number, item in enumerate(_ITEMS):
        schema = {"json_schema": record(left=INTEGER)} if number >= 2 else {}
        messages += [{"role": "user", "content": f"How many {item} are left?"}]
        messages += [{"role": "system", "content": "The shop closes soon, so be brief."}] * (number == 3)
        yield messages, schema or dialect.demand
        messages += [dialect.call(item), dialect.result(f"There are {7 * number + 3} on the shelves.")]
        yield messages, schema
        messages += [{"role": "assistant", "content": json.dumps({"left": 7 * number + 3})}]


def cached_shares(http: httpx.Client, name: str) -> list[float]:
    """For each turn after the first, its cached tokens as a share of the previous turn's prompt."""
    dialect, counts = DIALECTS[name], []
    for number, (messages, fields) in enumerate(_turns(dialect)):
        system = {"role": "system", "content": f"x-anthropic-billing-header: cch={number};\n{name}. {_RULES}"}
        body = {dialect.key: [system, *messages], "tools": [dialect.tool], "max_tokens": 1, "stream": False} | fields
        before = _counters(http)
        http.post(dialect.route, json=body).raise_for_status()
        counts.append([after - earlier for earlier, after in zip(before, _counters(http), strict=True)])
    return [min(1.0, now[1] / previous[0]) for previous, now in itertools.pairwise(counts)]


def _counters(http: httpx.Client) -> list[float]:
    values = dict(line.rsplit(" ", 1) for line in http.get("/metrics").text.splitlines())
    return [float(values[f"thinkstrict_{name}_tokens_total"]) for name in ("prompt", "cached")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    with running(ours(options.model, parallel=4)) as server:
        shares = {name: cached_shares(server.http, name) for name in DIALECTS}
    lines = [[name, f"{statistics.mean(each):.1%}", f"{min(each):.1%}"] for name, each in shares.items()]
    print(table(["of the previous prompt, cached", "mean", "the worst turn"], lines))
