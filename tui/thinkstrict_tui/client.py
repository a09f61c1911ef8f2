"""Talks to the server. Whatever goes wrong on the way is a `Problem`."""

import asyncio
import itertools
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx
from httpx_sse import aconnect_sse

from thinkstrict_tui.chat import Reply, Report
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.request import KEY_VARIABLE, Body

_QUICK = 10.0
_TOKEN = re.compile(r"\w{1,12}|[^\w\s]{1,3}")
_BURST = 8  # pieces between turns for the keys: a backlog is read with no wait in it


class Client:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.root = url.rstrip("/").removesuffix("/v1")
        self.keyed = bool(api_key)
        self._http = httpx.AsyncClient(
            base_url=self.root,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else {},
            # A reply has no deadline: a long prompt or a swap of models takes minutes on a CPU, and Esc ends it.
            timeout=httpx.Timeout(None, connect=_QUICK),
            trust_env=urlsplit(self.root).hostname not in ("127.0.0.1", "localhost", "::1"),  # no proxy for loopback
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def models(self) -> list[str]:
        """The loaded one first."""
        with self._problems():
            response = await self._http.get("/v1/models", timeout=_QUICK)
            await _check(response)
            return [str(model["id"]) for model in response.json()["data"]]

    async def answer_now(self, reply: Reply) -> None:
        with self._problems():
            response = await self._http.post(f"/v1/requests/{reply.id}/answer", timeout=_QUICK)
            if response.status_code != httpx.codes.NOT_FOUND:  # the reply has ended meanwhile
                await _check(response)

    async def stream(self, body: Body, reply: Reply) -> None:
        """Fills `reply` in as it comes."""
        content, headers = json.dumps(body | {"stream": True}), {"Content-Type": "application/json"}
        began, pieces = None, itertools.count(1)
        with self._problems():
            async with aconnect_sse(
                self._http, "POST", "/v1/chat/completions", content=content, headers=headers
            ) as sse:
                await _check(sse.response)
                async for event in sse.aiter_sse():
                    if event.data in ("", "[DONE]"):
                        continue
                    _take(event.json(), reply)
                    if next(pieces) % _BURST == 0:
                        await asyncio.sleep(0)
                    if reply.state == "running" and not reply.is_empty:
                        began = began or time.monotonic()
                        if (seconds := time.monotonic() - began) > 1:
                            reply.tokens_per_second = (reply.thought_tokens + reply.answer_tokens) / seconds
        if reply.state == "running":
            raise Problem(f"the server at {self.root} stopped in the middle of the reply")

    @contextmanager
    def _problems(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise Problem(f"no server answers at {self.root}; start one with `thinkstrict serve`") from None
        except httpx.HTTPError as error:
            raise Problem(f"the connection to {self.root} failed: {str(error) or type(error).__name__}") from None
        except (ValueError, LookupError, TypeError):
            raise Problem(f"what answers at {self.root} is not a thinkstrict server; check --url") from None


async def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise Problem(f"the API key is missing or wrong; give the server's with --api-key or {KEY_VARIABLE}")
    try:
        message = json.loads(await response.aread())["error"]["message"]
    except (ValueError, LookupError, TypeError):
        message = f"{response.url} answered {response.status_code} {response.reason_phrase}"
    raise Problem(message)


def _tokens_in(text: str) -> int:
    """An estimate. A fast server sends many tokens in one piece."""
    return max(1, len(_TOKEN.findall(text)))


def _take(chunk: dict[str, Any], reply: Reply) -> None:
    if "error" in chunk:
        raise Problem(chunk["error"]["message"])
    reply.id, reply.model = chunk["id"], chunk["model"]
    for choice in chunk["choices"]:
        if text := choice["delta"].get("reasoning_content"):
            reply.thought += text
            reply.thought_tokens += _tokens_in(text) * (reply.thought != reply.prefill.thought)  # not the echo
        if text := choice["delta"].get("content"):
            reply.answer += text
            reply.answer_tokens += _tokens_in(text) * (reply.answer != reply.prefill.answer)
        if reason := choice.get("finish_reason"):
            reply.state = "cut" if reason == "length" else "finished"
    if "thinkstrict" in chunk:
        reply.thought_tokens = chunk["usage"]["completion_tokens_details"]["reasoning_tokens"]
        reply.answer_tokens = chunk["usage"]["completion_tokens"] - reply.thought_tokens
        reply.tokens_per_second = chunk["timings"]["predicted_per_second"]
        reply.report = Report.model_validate(chunk["thinkstrict"])
