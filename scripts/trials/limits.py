"""Sends a request just under each limit and one far over it.

It also measures how cost grows when a schema, a conversation and a batch are ten times their usual size.

python -m scripts.trials.limits
"""

import asyncio
import base64
import io
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import httpx
import PIL.Image
import psutil

from scripts.launch import Launched
from scripts.trials.subject import subject
from thinkstrict import images
from thinkstrict.documents.message import user_message
from thinkstrict.runtime import limits as runtime_limits
from thinkstrict.server import limits
from thinkstrict.server.fields.options import MAX_CHOICES

Json = dict[str, Any]

_ROUTE = "/v1/chat/completions"
_CHAT = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1, "schema_in_prompt": False}
_SECONDS = 300  # for any one request
_names = itertools.count()  # makes every text unique, so that nothing is served from a cache


def _chat(**fields: Any) -> bytes:
    return json.dumps(_CHAT | fields).encode()


def _nested(depth: int) -> bytes:
    return _chat(metadata="@").replace(b'"@"', b"[" * (depth - 1) + b"]" * (depth - 1))


def _schema(properties: int) -> Json:
    kinds = itertools.cycle([{"type": "string", "maxLength": 80}, {"type": "integer"}, {"enum": ["low", "high"]}])
    fields = {f"field_{next(_names)}": next(kinds) for _ in range(properties)}
    return {"type": "object", "properties": fields, "required": list(fields)[::2]}


def _slow_tools(count: int) -> bytes:
    """Tools whose schemas each fit the compiler's work limit, but together take too long to compile."""
    schemas = ({"properties": {"a": {"pattern": f"^{next(_names)}[ab]*a[ab]{{10}}$"}}} for _ in range(count))
    return _chat(tools=[{"function": {"name": f"t{n}", "parameters": each}} for n, each in enumerate(schemas)])


def _conversation(turns: int) -> bytes:
    roles = itertools.cycle(["user", "assistant"])
    return _chat(messages=[{"role": next(roles), "content": f"{next(_names)} apples"} for _ in range(2 * turns + 1)])


def _pictures(count: int = 1, side: int = 8) -> bytes:
    PIL.Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return _chat(messages=[user_message("Hi", [url] * count, transcribed=False)])


@dataclass(frozen=True)
class Limit:
    body: Callable[[int], bytes]
    below: int
    above: int
    named: str
    served: str = "choices"  # text that the reply to a request under the limit must contain


_LIMITS = {
    "body bytes": Limit(lambda n: _chat().ljust(n), limits.BODY_BYTES, 16 * limits.BODY_BYTES, "16,777,216 bytes"),
    "JSON values": Limit(lambda n: _chat(metadata=[0] * n), limits.JSON_VALUES - 20, 5_000_000, "JSON values"),
    "JSON nesting": Limit(_nested, limits.JSON_DEPTH, 200_000, "200 levels"),
    "fields": Limit(lambda n: _chat(**{f"x{each}": 1 for each in range(n - 3)}), limits.FIELDS, 200_000, "256 fields"),
    "constraint bytes": Limit(
        lambda n: _chat(json_schema={"title": "x" * (n - 12)}),
        runtime_limits.CONSTRAINT_BYTES,
        15 << 20,
        "2,097,152 bytes",
    ),
    "tools": Limit(
        lambda n: _chat(tools=[{"function": {"name": f"t{each}"}} for each in range(n)]),
        limits.TOOLS,
        60_000,
        "1,024 tools",
        served="context_length_exceeded",  # they compile, and then don't fit the small model's prompt
    ),
    "messages": Limit(
        lambda n: _conversation((n - 1) // 2), limits.MESSAGES, 80_000, "10,000 messages", "context_length_exceeded"
    ),
    "images": Limit(_pictures, images.MOST_IMAGES, 40_000, "64 images", served="no projector"),
    "an image's side": Limit(lambda n: _pictures(side=n), 8000, 40_000, "64,000,000 pixels", served="no projector"),
    "compile time, slow tools": Limit(_slow_tools, 10, 1000, "10 seconds"),
    "n": Limit(lambda n: _chat(n=n), MAX_CHOICES, 10**9, "64"),
    "prompt characters": Limit(
        lambda n: _chat(messages=[{"role": "user", "content": "a" * n}]), 250_000, 15 << 20, "characters", "tokens"
    ),
}
_GROWTH: dict[str, tuple[Callable[[int], list[bytes]], int]] = {
    "schema, properties": (lambda n: [_chat(json_schema=_schema(n))], 100),
    "conversation, turns": (lambda n: [_conversation(n)], 10),
    "batch, requests": (lambda n: [_conversation(0) for _ in range(n)], 20),
}


def _usage(server: Launched) -> tuple[float, float, int]:
    """The server's CPU seconds, the worker's CPU seconds, and their combined resident memory."""
    processes = [server.process, *server.process.children()]
    seconds = [sum(process.cpu_times()[:2]) for process in processes]
    return seconds[0], sum(seconds[1:]), sum(process.memory_info().rss for process in processes)


def _measured(server: Launched, label: str, bodies: list[bytes], *, hold: bool = False) -> list[httpx.Response]:
    """Sends the bodies concurrently, and prints the CPU time and memory that they cost.

    With `hold`, each stream is opened but not read, so the requests stay queued until all have been sent.
    """

    async def send() -> tuple[list[httpx.Response], int]:
        options: Json = {"timeout": _SECONDS, "limits": httpx.Limits(max_connections=None), "trust_env": False}
        async with httpx.AsyncClient(base_url=server.url, **options) as http:
            requests = (http.build_request("POST", _ROUTE, content=body) for body in bodies)
            replies, peak = asyncio.gather(*(http.send(request, stream=hold) for request in requests)), 0
            while not replies.done():
                await asyncio.wait([replies], timeout=0.02)
                peak = max(peak, _usage(server)[2])
            for reply in replies.result():
                await (reply.aclose() if hold and reply.is_success else reply.aread())
            return replies.result(), peak

    before = _usage(server)
    replies, peak = asyncio.run(send())
    server_seconds, worker_seconds, _ = (now - then for now, then in zip(_usage(server), before, strict=True))
    statuses = "/".join(sorted({str(reply.status_code) for reply in replies}))
    growth = (peak - before[2]) >> 20
    print(f"{label:40} {statuses:8} server {server_seconds:5.2f} s, worker {worker_seconds:5.2f} s, {growth:+} MiB")
    return replies


def _faults(server: Launched) -> Iterator[str]:
    _measured(server, "warm-up", [_chat(json_schema=_schema(3))])
    for name, (bodies, usual) in _GROWTH.items():
        for size in (usual, 10 * usual):
            if not all(reply.is_success for reply in _measured(server, f"{name}: {size:,}", bodies(size))):
                yield f"{name}: {size} failed"
    for name, limit in _LIMITS.items():
        for size, wanted in ((limit.below, limit.served), (limit.above, limit.named)):
            [reply] = _measured(server, f"{name}: {size:,}", [limit.body(size)])
            if wanted not in reply.text or (size == limit.above and not reply.is_client_error):
                yield f"{name}: {size} gave {reply.text[:300]}"
    held = _chat(stream=True, n=MAX_CHOICES, max_tokens=1000, regex="[0-9]{999}")
    room = runtime_limits.QUEUED_CHOICES // MAX_CHOICES
    replies = _measured(server, f"queue: {10 * runtime_limits.QUEUED_CHOICES:,} choices", [held] * 10 * room, hold=True)
    refused = [reply for reply in replies if not reply.is_success]
    if len(refused) != 9 * room or not all("1,024 choices" in reply.text for reply in refused):
        yield f"queue: {len(refused)} of {len(replies)} requests were refused"
    if "thinkstrict_restarts_total 0.0" not in httpx.get(f"{server.url}/metrics", trust_env=False).text:
        yield "the worker was lost"


def main() -> str | None:
    with subject("--ctx", "8192") as server:
        try:
            return "\n".join(_faults(server)) or None
        except (httpx.HTTPError, psutil.Error) as error:
            return f"the server did not answer: {error!r}\n{server.log()[-2000:]}"


if __name__ == "__main__":
    sys.exit(main())
