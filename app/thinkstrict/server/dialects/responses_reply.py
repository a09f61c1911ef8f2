"""Writes a reply of /v1/responses, plain or as its stream of events."""

import itertools
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from sse_starlette import ServerSentEvent

from thinkstrict.errors import RequestError
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.blocks import Block, Step, blocks_of, steps
from thinkstrict.server.errors import openai_error, status_of
from thinkstrict.server.respond import Json, event
from thinkstrict.server.shapes import Figures


class ResponseReply(Figures):
    id: str
    object: Literal["response"]
    created_at: int
    model: str
    status: Literal["completed", "incomplete"]
    output: list[dict[str, Any]]
    usage: dict[str, int | dict[str, int]]


@dataclass(frozen=True)
class _Holder:
    """Where an item keeps its text, and what the events about that text are called."""

    key: str
    part: Json
    part_event: str
    text_event: str


_ANSWER = _Holder("content", {"type": "output_text", "annotations": [], "logprobs": []}, "content_part", "output_text")
_THOUGHT = _Holder("content", {"type": "reasoning_text"}, "content_part", "reasoning_text")
_SUMMARY = _Holder("summary", {"type": "summary_text"}, "reasoning_summary_part", "reasoning_summary_text")
_ITEMS: dict[str, tuple[str, Json]] = {
    "thought": ("rs", {"type": "reasoning", "summary": []}),
    "answer": ("msg", {"type": "message", "role": "assistant"}),
    "call": ("fc", {"type": "function_call"}),
}


@dataclass(frozen=True)
class ResponseWriter:
    settings: Json  # of the request, which a response repeats
    summary: bool  # a client that asks for a summary looks for the thought there

    def plain(self, reply: Reply) -> Json:
        blocks, usage = blocks_of(reply), reply.usage
        written = usage.thought_tokens + usage.answer_tokens
        counts = {
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": usage.thought_tokens},
            "total_tokens": usage.prompt_tokens + written,
        }
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}} if blocks[-1].cut else {}
        output = [self._item(reply, block, done=True) for block in blocks]
        return self._head(reply, "completed") | {"output": output, "usage": counts} | cut | reply.extras()

    async def stream(self, reply: Reply) -> AsyncIterator[ServerSentEvent]:
        numbers = itertools.count()

        def numbered(name: str, fields: Json) -> ServerSentEvent:
            return event({"type": name, "sequence_number": next(numbers), **fields}, name)

        for name in ("response.created", "response.in_progress"):
            yield numbered(name, {"response": self._head(reply, "in_progress")})
        try:
            async for step, block, text in steps(reply):
                for name, fields in self._events(reply, step, block, text):
                    yield numbered(f"response.{name}", {"output_index": block.index, **fields})
        except RequestError as error:
            # Flat as the API documents it, and under `error` as well, which is what makes the SDKs raise.
            yield numbered(
                "error", {"code": error.code, "message": str(error), "param": error.param} | openai_error(error)
            )
            cause = {"code": "server_error" if status_of(error) >= 500 else "invalid_prompt", "message": str(error)}
            yield numbered("response.failed", {"response": self._head(reply, "failed") | {"error": cause}})
        else:
            whole = self.plain(reply)
            yield numbered(f"response.{whole['status']}", {"response": whole})

    def _head(self, reply: Reply, status: str) -> Json:
        names = {"id": reply.id, "object": "response", "created_at": reply.created, "model": reply.model}
        state: Json = {"status": status, "error": None, "incomplete_details": None, "output": [], "store": False}
        return names | self.settings | state

    def _holder(self, block: Block) -> _Holder:
        return _ANSWER if block.kind == "answer" else _SUMMARY if self.summary else _THOUGHT

    def _item(self, reply: Reply, block: Block, *, done: bool) -> Json:
        status = "in_progress" if not done else "incomplete" if block.cut else "completed"
        item = {"id": _item_id(reply, block), **_ITEMS[block.kind][1], "status": status}
        if block.kind == "call":
            return item | {"call_id": block.call_id, "name": block.name, "arguments": block.text}
        holder = self._holder(block)
        return item | {holder.key: [holder.part | {"text": block.text}] * done}

    def _events(self, reply: Reply, step: Step, block: Block, text: str) -> Iterator[tuple[str, Json]]:
        if step == "open":
            yield "output_item.added", {"item": self._item(reply, block, done=False)}
        place: Json = {"item_id": _item_id(reply, block)}
        if block.kind != "call":
            yield from self._text_events(step, block, text, place)
        elif step == "grow":
            yield "function_call_arguments.delta", place | {"delta": text}
        elif step == "close":
            yield "function_call_arguments.done", place | {"name": block.name, "arguments": block.text}
        if step == "close":
            yield "output_item.done", {"item": self._item(reply, block, done=True)}

    def _text_events(self, step: Step, block: Block, text: str, place: Json) -> Iterator[tuple[str, Json]]:
        holder = self._holder(block)
        place = place | {f"{holder.key}_index": 0}
        logprobs: Json = {"logprobs": []} if holder is _ANSWER else {}
        if step == "open":
            yield f"{holder.part_event}.added", place | {"part": holder.part | {"text": ""}}
        elif step == "grow":
            yield f"{holder.text_event}.delta", place | {"delta": text} | logprobs
        else:
            yield f"{holder.text_event}.done", place | {"text": block.text} | logprobs
            yield f"{holder.part_event}.done", place | {"part": holder.part | {"text": block.text}}


def _item_id(reply: Reply, block: Block) -> str:
    return f"{_ITEMS[block.kind][0]}_{reply.id.removeprefix('resp_')}{block.index}"
