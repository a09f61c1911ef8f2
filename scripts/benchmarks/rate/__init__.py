"""Counts tokens a second beside llama-server, free and under a schema. It is meant for a GPU.

    python -m scripts.benchmarks rate --model NAME
    python -m scripts.benchmarks rate --random       on random weights of SmolLM3's shape, which needs no download

The servers take turns, and the median of the rounds is printed.
"""

import argparse
import contextlib
import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.benchmarks.harness import peer
from scripts.benchmarks.harness.client import Json, Server, ours, running
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.rate.random_model import write_random_model
from scripts.benchmarks.speed.jobs import ENDLESS, PEOPLE, STORY
from scripts.benchmarks.speed.report import DEFAULTS, OURS
from scripts.bootstrap.project import cache
from thinkstrict.models.catalog import load_catalog
from thinkstrict.models.store import fetch

_ASKS: dict[str, tuple[str, Json]] = {"free text": (STORY, {}), "a schema": (PEOPLE, {"json_schema": ENDLESS})}


def rate(server: Server, ask: str, streams: int, tokens: int) -> float:
    prompt, fields = _ASKS[ask]
    fields = fields | {"chat_template_kwargs": {"enable_thinking": False}, "temperature": 0.8}

    def written(limit: int) -> int:
        with ThreadPoolExecutor(streams) as pool:
            replies = pool.map(lambda seed: server.timed(prompt, max_tokens=limit, seed=seed, **fields), range(streams))
            return sum(reply["timings"]["predicted_n"] for _, reply in replies)

    written(1)  # so that the prompt is in the cache
    began = time.perf_counter()
    return written(tokens) / (time.perf_counter() - began)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="smollm3-3b", help="a name or a GGUF file")
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--peer", type=Path, help="llama-server; by default it is built")
    parser.add_argument("--streams", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--tokens", type=int, default=256, help="in each reply")
    parser.add_argument("--rounds", type=int, default=3)


def run(options: argparse.Namespace) -> None:
    model = cache() / "random-3b.gguf" if options.random else fetch(load_catalog().resolve(options.model))
    if not model.exists():
        write_random_model(model)
    slots = max(4, *options.streams)
    other = peer.command(options.peer or peer.build(), model, slots)
    commands = {OURS: ours(model, slots), DEFAULTS: other, "with --backend-sampling": [*other, "--backend-sampling"]}
    lines = []
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(running(command)) for command in commands.values()]
        print(servers[0].started.log())  # it says which layers are offloaded
        for ask, streams in itertools.product(_ASKS, options.streams):
            rounds = [[rate(each, ask, streams, options.tokens) for each in servers] for _ in range(options.rounds)]
            own, *others = map(statistics.median, zip(*rounds, strict=True))
            lines.append([ask, streams, *(f"{each:.1f}" for each in (own, *others)), f"{own / max(others):.2f}×"])
    print(table(["tokens a second", "streams", *commands, "against its best"], lines))
