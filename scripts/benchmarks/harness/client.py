"""Starts a server that a benchmark measures, and sends it requests."""

import argparse
import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from scripts.launch import Launched, launched, serve

Json = dict[str, Any]
CONTEXT = 8192
_ROUTE = "/v1/chat/completions"


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    started: Launched

    def ask(self, prompt: str, *, begun: Json | None = None, **fields: Any) -> Json:
        """Returns the reply with its message merged in, so `reply["content"]` works. `begun` is a prefill."""
        messages = [{"role": "user", "content": prompt}] + ([{"role": "assistant"} | begun] if begun else [])
        reply: Json = self.http.post(_ROUTE, json={"messages": messages} | fields).raise_for_status().json()
        message: Json = reply["choices"][0]["message"]
        return reply | message

    def timed(self, prompt: str, **fields: Any) -> tuple[float, Json]:
        """The wall time of one streamed request, and its text and timings."""
        body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "schema_in_prompt": False} | fields
        reply: Json = {"content": ""}
        began = time.perf_counter()
        with self.http.stream("POST", _ROUTE, json=body | {"stream": True}) as response:
            lines = [line for line in response.raise_for_status().iter_lines() if line.startswith("data: {")]
        seconds = time.perf_counter() - began
        for chunk in (json.loads(line.removeprefix("data: ")) for line in lines):
            reply["timings"] = chunk.get("timings")
            reply["content"] += "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])
        return seconds, reply

    def cpu_seconds(self) -> float:
        """Of the server and its child processes, so far."""
        process = self.started.process
        return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])

    def megabytes(self) -> float:
        """Resident memory of the server and its child processes. A library that two of them share counts twice."""
        process = self.started.process
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6


def add_before_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--before", type=Path, required=True, help="another checkout, whose server is the baseline")


def before_and_now(checkout: Path, command: list[str]) -> dict[str, list[str]]:
    """The command for another checkout's server, which runs on this .venv's libraries, and for this one's."""
    paths = f"PYTHONPATH={checkout.absolute() / 'app'}:{checkout.absolute()}"
    return {"before": ["env", paths, "PYTHONSAFEPATH=1", *command], "now": command}


def ours(model: str | Path, parallel: int, context: int = CONTEXT) -> list[str]:
    return serve("--model", model, "--ctx", context, "--parallel", parallel)


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Server]:
    with launched(command) as started, httpx.Client(base_url=started.url, timeout=None, trust_env=False) as http:
        yield Server(http, started)


@contextlib.contextmanager
def all_running(commands: dict[str, list[str]]) -> Iterator[dict[str, Server]]:
    """Starts one server for each command, and yields them under the same labels."""
    with contextlib.ExitStack() as stack:
        yield {label: stack.enter_context(running(command)) for label, command in commands.items()}
