"""Times `import thinkstrict`, and `ask` on a loaded model against the same request over HTTP.

Both reach one worker, in turns, with the prompt in the KV cache and a reply of a few tokens, so that the client's
own cost shows. The HTTP side is a bare httpx call on an open connection, with the body written beforehand.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import httpx
from pydantic import BaseModel

import thinkstrict
from scripts.benchmarks.harness.results import table
from thinkstrict.client.opening import fetch_host, start

_PROMPT = "Is ice cold?"
_IMPORTS = ("import thinkstrict", "from thinkstrict import load, connect")


class Verdict(BaseModel):
    cold: bool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="smollm2-135m", help="a name or a GGUF file")
    parser.add_argument("--rounds", type=int, default=300)


def import_seconds(statement: str) -> float:
    program = f"import time; began = time.perf_counter(); {statement}; print(time.perf_counter() - began)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(9))


def run(options: argparse.Namespace) -> None:
    print(
        table(
            ["in a new process", "median"],
            [(f"`{each}`", f"{1000 * import_seconds(each):.0f} ms") for each in _IMPORTS],
        )
    )
    loaded, url = start(fetch_host(options.model, threads=1), listen=True)
    with loaded, thinkstrict.connect(url) as connected, httpx.Client(base_url=url, trust_env=False) as http:
        messages = [{"role": "user", "content": _PROMPT}]
        body = {"messages": messages, "json_schema": Verdict.model_json_schema(), "think": False, "temperature": 0}

        def bare() -> Verdict:
            reply = http.post("/v1/chat/completions", json=body).raise_for_status().json()
            return Verdict.model_validate_json(reply["choices"][0]["message"]["content"])

        ways: dict[str, Callable[[], Verdict]] = {
            "HTTP": bare,
            "`load`": lambda: loaded.ask(_PROMPT, Verdict, think=False, temperature=0).value,
            "`connect`": lambda: connected.ask(_PROMPT, Verdict, think=False, temperature=0).value,
        }
        seconds: dict[str, list[float]] = {way: [] for way in ways}
        bare()
        for number in range(options.rounds):
            for way in list(ways)[:: 1 if number % 2 else -1]:
                began = time.perf_counter()
                ways[way]()
                seconds[way].append(time.perf_counter() - began)
    ratios = {
        way: statistics.median(a / b for a, b in zip(each, seconds["HTTP"], strict=True))
        for way, each in seconds.items()
    }
    lines = [(way, f"{1000 * statistics.median(each):.1f} ms", f"{ratios[way]:.3f}") for way, each in seconds.items()]
    print("", table(["one request through", "median", "median ratio to HTTP"], lines), sep="\n")
