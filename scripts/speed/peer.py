"""Starts the servers that a benchmark compares, on loopback, and times requests to them."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from app.engine.llama.model import default_threads
from scripts.bootstrap import backend
from scripts.bootstrap.project import ROOT, cache, llama_source_folder, llama_version

Json = dict[str, Any]
CONTEXT = 8192


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    pid: int

    def chat(self, prompt: str, **fields: Any) -> tuple[float, Json]:
        """The wall time of one streamed request, and its text and timings."""
        body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0, "schema_in_prompt": False} | fields
        reply: Json = {"content": ""}
        began = time.perf_counter()
        with self.http.stream("POST", "/v1/chat/completions", json=body | {"stream": True}) as response:
            lines = [line for line in response.raise_for_status().iter_lines() if line.startswith("data: {")]
        seconds = time.perf_counter() - began
        for chunk in (json.loads(line.removeprefix("data: ")) for line in lines):
            reply["timings"] = chunk.get("timings")
            reply["content"] += "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])
        return seconds, reply

    def megabytes(self) -> float:
        """Resident, over the server and its children. A library that two of them share counts twice."""
        process = psutil.Process(self.pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6


def ours(model: Path, parallel: int) -> list[str]:
    options = ["--model", str(model), "--ctx", str(CONTEXT), "--parallel", str(parallel)]
    return [sys.executable, "-m", "app.cli.main", "serve", *options]


def peer(binary: Path, model: Path, parallel: int, *options: str) -> list[str]:
    slots = ["--parallel", str(parallel), "--kv-unified"] if parallel > 4 else []  # by default it has four, unified
    return [
        str(binary),
        "--model",
        str(model),
        "-c",
        str(CONTEXT),
        "--threads",
        str(default_threads()),
        *slots,
        *options,
    ]


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=900) as http:
            while not _healthy(http):
                if process.poll() is not None:
                    sys.exit(f"this did not start; run it to see why: {' '.join(command)}")
                time.sleep(0.2)
            yield Server(http, process.pid)
    finally:
        process.terminate()
        process.wait()


def _healthy(http: httpx.Client) -> bool:
    try:
        return http.get("/health").is_success
    except httpx.TransportError:
        return False


def build_peer() -> Path:
    """llama-server, from the source that our own library was built from, and for the same backend."""
    build = backend.choose(backend.probe(), llama_version(), os.environ)
    folder = cache() / "llama-server" / build.key
    source = llama_source_folder() / "vendor" / "llama.cpp"
    if not source.is_dir():
        sys.exit("llama.cpp's source is not unpacked; run scripts/test once")
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DLLAMA_USE_PREBUILT_UI=OFF", "-DLLAMA_OPENSSL=OFF", *build.flags]
    subprocess.run(["cmake", "-S", source, "-B", folder, *flags], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", folder, "--target", "llama-server", f"-j{os.cpu_count()}"], check=True)
    return folder / "bin" / "llama-server"
