"""Sends pathological grammars, which compile but then make llama.cpp's matcher extremely slow.

The watchdog must fail each with a 400, while an ordinary stream running at the same time arrives complete.

python -m scripts.trials.pathological
"""

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import psutil

from scripts.launch import Launched
from scripts.trials.subject import small_model, subject
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary

_ROUTE = "/v1/chat/completions"
_ASK = {"messages": [{"role": "user", "content": "Hi"}], "schema_in_prompt": False, "temperature": 0}
_DIGITS = 40
_FORKING = 'root ::= ([-=] "a"? | [-_] "b"?){0,40} "."'
_NESTED = {
    "anyOf": [
        {"type": "array", "items": {"$ref": "#"}, "maxItems": 3},
        {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "string"}]}, "minItems": 2},
        {"type": "null"},
    ]
}


def _requests() -> dict[str, dict[str, Any]]:
    pieces = Vocabulary.of_file(small_model()).pieces
    dashes = max((piece for piece in pieces if not piece.strip(b"-")), key=len)
    brackets = {pieces.index(b"[["): 100}
    tag = {"type": "tag", "begin": "x", "content": {"type": "json_schema", "json_schema": _NESTED}, "end": "x"}
    return {
        "GBNF, one long token": {"grammar": _FORKING, "logit_bias": {pieces.index(dashes): 100}},
        "schema, nested unions": {"json_schema": _NESTED, "logit_bias": brackets},
        "structural tag, 8 choices": {"structural_tag": {"format": tag}, "logit_bias": brackets, "n": 8},
    }


def _worker_seconds(server: Launched) -> float:
    """CPU seconds used by the current worker and by those that have exited."""
    running = 0.0
    with contextlib.suppress(psutil.NoSuchProcess):
        running = sum(sum(worker.cpu_times()[:2]) for worker in server.process.children())
    return running + sum(server.process.cpu_times()[2:4])


def _faults(server: Launched, http: httpx.Client, name: str, fields: dict[str, Any]) -> Iterator[str]:
    def send() -> tuple[httpx.Response, float, float]:
        began, used = time.monotonic(), _worker_seconds(server)
        reply = http.post(_ROUTE, json=_ASK | fields)
        return reply, time.monotonic() - began, _worker_seconds(server) - used

    http.post(_ROUTE, json=_ASK | {"max_tokens": 1})  # waits for a new worker, if the last one just exited
    beside = _ASK | {"regex": f"[0-9]{{{_DIGITS}}}", "stream": True, "draft": False}
    with http.stream("POST", _ROUTE, json=beside) as stream, ThreadPoolExecutor() as pool:
        pathological = pool.submit(send)
        chunks = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {")]
    reply, seconds, used = pathological.result()
    text = "".join(choice["delta"].get("content", "") for chunk in chunks for choice in chunk.get("choices", ()))
    print(f"{name}: {reply.status_code} after {seconds:.1f} s, with {used:.1f} s of the worker's time")
    if reply.status_code != 400 or "too costly" not in reply.text:
        yield f"{name} gave {reply.text[:300]}"
    if len(text) != _DIGITS:
        yield f"{name} harmed the stream beside it: {chunks[-1]}"


def main() -> str | None:
    with subject("--ctx", "2048") as server, httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
        faults = [fault for name, fields in _requests().items() for fault in _faults(server, http, name, fields)]
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main())
