"""Asks about one document in each way, and marks the fields. It runs on the runtime, which has the fields' signals."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.documents import prompt_for, scores_of
from thinkstrict.engine.protocol.events import Answer
from thinkstrict.extraction.evaluation.sameness import keys_of
from thinkstrict.runtime.host import Host
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.chat import ChatBody

PLAIN, GROUNDED, THOUGHT, BOTH, TIMED = "plain", "grounded", "thought", "thought, grounded", "timed"
_ANSWER_TOKENS = 400


class Asker:
    def __init__(self, host: Host, budget: int) -> None:
        self._host = host
        self._budget = budget
        self._turn = 0

    async def at_once(self, document: Json) -> list[Json]:
        return await self._both_ways(document, (PLAIN, GROUNDED), think=False)

    async def after_thought(self, document: Json) -> list[Json]:
        """The model thinks once, and both answers get that thought as a prefill."""
        room: Json = {"reasoning_budget_tokens": self._budget, "max_tokens": self._budget + _ANSWER_TOKENS}
        async with self._started(document, **room) as reply:
            async for _, piece in reply.pieces():
                if isinstance(piece, Answer):
                    break
        thought = reply.choices[0].said.thought
        marked = await self._both_ways(document, (THOUGHT, BOTH), f"<think>\n{thought}\n</think>\n\n")
        return [marked[0] | {"thought": thought}, marked[1]]

    async def timed(self, document: Json) -> list[Json]:
        """The prompt is read once, first. The two answers then come from the KV cache, and take turns to be first."""
        both = {"confidence": True, "grounded": True}
        ways: list[tuple[str, Json]] = [("neither", {}), ("both", both)]
        self._turn += 1
        seconds = {}
        for name, fields in [("prompt", {"max_tokens": 1}), *ways[:: 1 if self._turn % 2 else -1]]:
            began = time.perf_counter()
            async with self._started(document, think=False, **fields) as reply:
                await reply.finish()
            seconds[name] = time.perf_counter() - began
        return [{"arm": TIMED, **seconds}]

    async def _both_ways(self, document: Json, arms: tuple[str, str], prefill: str = "", **fields: Any) -> list[Json]:
        async def marked(arm: str, grounded: bool) -> Json:
            async with self._started(document, prefill, confidence=True, grounded=grounded, **fields) as reply:
                await reply.finish()
            choice = reply.choices[0]
            judged = {each.pointer: each for each in choice.done.fields}
            marks = [
                {
                    "right": each.is_right,
                    "given": bool(keys_of(each.expected)),
                    "filled": bool(keys_of(each.given)),
                    "confidence": judged[each.place].confidence if each.place in judged else 0.0,
                    "signals": judged[each.place].signals if each.place in judged else (),
                }
                for each in scores_of(document, choice.said.answer if choice.finish_reason == "stop" else None)
            ]
            return {"arm": arm, "answer": choice.said.answer, "fields": marks}

        return list(await asyncio.gather(*map(marked, arms, (False, True))))

    @contextlib.asynccontextmanager
    async def _started(self, document: Json, prefill: str = "", **fields: Any) -> AsyncIterator[Reply]:
        messages = [{"role": "user", "content": prompt_for(document)}]
        messages += [{"role": "assistant", "content": prefill}] * bool(prefill)
        body = {"messages": messages, "json_schema": document["schema"], "temperature": 0, "max_tokens": _ANSWER_TOKENS}
        reply = Reply(self._host, ChatBody.read(body | fields).read_asks(), "trust-")
        try:
            await reply.start()
            yield reply
        finally:
            reply.close()
