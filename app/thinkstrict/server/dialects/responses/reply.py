"""Writes a reply of /v1/responses, plain or as its stream of events."""

import itertools
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NotRequired

from sse_starlette import ServerSentEvent
from typing_extensions import TypedDict

from thinkstrict.errors import RequestError
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.blocks import Block, Step, blocks_of, steps
from thinkstrict.server.dialects.extras import Extras, extras
from thinkstrict.server.dialects.openai import ChosenLogprob, ResponseUsage, chosen_logprobs, response_usage
from thinkstrict.server.errors import openai_error, status_of
from thinkstrict.server.fields.openai_tools import OpenAiTool, custom_input, custom_input_added
from thinkstrict.server.respond import Json, event

ItemStatus = Literal["in_progress", "completed", "incomplete"]
ResponseStatus = ItemStatus | Literal["failed"]

_ID_PREFIXES = {"thought": "rs", "answer": "msg", "call": "fc"}
#: For each type of text part: its item's key for it, and the names of the events about the part and about its text.
_PART_EVENTS = {
    "output_text": ("content", "content_part", "output_text"),
    "reasoning_text": ("content", "content_part", "reasoning_text"),
    "summary_text": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
}


class OutputText(TypedDict):
    type: Literal["output_text"]
    annotations: list[Json]
    logprobs: list[ChosenLogprob]
    text: str


class ReasoningText(TypedDict):
    type: Literal["reasoning_text", "summary_text"]
    text: str


class OutputMessage(TypedDict):
    id: str
    type: Literal["message"]
    role: Literal["assistant"]
    status: ItemStatus
    content: list[OutputText]


class OutputReasoning(TypedDict):
    id: str
    type: Literal["reasoning"]
    summary: list[ReasoningText]
    status: ItemStatus
    content: NotRequired[list[ReasoningText]]


class OutputCall(TypedDict):
    id: str
    type: Literal["function_call", "custom_tool_call"]
    status: ItemStatus
    call_id: str
    name: str
    namespace: NotRequired[str]
    arguments: NotRequired[str]  # of a function
    input: NotRequired[str]  # of a custom tool


OutputItem = OutputMessage | OutputReasoning | OutputCall


class ResponseSettings(TypedDict):
    """The fields of the request that a response repeats."""

    temperature: float | None
    top_p: float | None
    instructions: str | None
    previous_response_id: str | None
    tool_choice: str | Json
    parallel_tool_calls: bool
    max_output_tokens: int | None
    metadata: dict[str, str]
    tools: list[Json]
    text: Json


class ResponseHead(ResponseSettings):
    """A response without its totals, as a stream sends it before it has finished."""

    id: str
    object: Literal["response"]
    created_at: int
    model: str
    status: ResponseStatus
    error: dict[str, str] | None
    incomplete_details: dict[str, str] | None
    output: list[OutputItem]
    store: bool


class ResponseReply(ResponseHead, Extras):
    usage: ResponseUsage


@dataclass(frozen=True)
class ResponseWriter:
    settings: ResponseSettings
    tools: Mapping[str, OpenAiTool]  # by the name that the model sees
    summary: bool  # the request asked for a reasoning summary, so the thought goes there
    keep: Callable[[ResponseReply], bool] | None  # stores a finished response, and says whether it could

    def plain(self, reply: Reply) -> ResponseReply:
        blocks = blocks_of(reply)
        head = self._head(reply, "incomplete" if blocks[-1].cut else "completed")
        output = [self._item(reply, block, done=True) for block in blocks]
        response: ResponseReply = {**head, "output": output, "usage": response_usage(reply), **extras(reply)}
        response["store"] = bool(self.keep and self.keep(response))
        return response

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
            # The API documents these fields at the top level, but the SDKs raise only if they are under `error` too.
            flat = {"code": error.code, "message": str(error), "param": error.param}
            yield numbered("error", {**flat, **openai_error(error)})
            cause = {"code": "server_error" if status_of(error) >= 500 else "invalid_prompt", "message": str(error)}
            yield numbered("response.failed", {"response": self._head(reply, "failed") | {"error": cause}})
        else:
            whole = self.plain(reply)
            yield numbered(f"response.{whole['status']}", {"response": whole})

    def _head(self, reply: Reply, status: ResponseStatus) -> ResponseHead:
        return {
            "id": reply.id,
            "object": "response",
            "created_at": reply.created,
            "model": reply.model,
            **self.settings,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if status == "incomplete" else None,
            "output": [],
            "store": bool(self.keep),
        }

    def _item(self, reply: Reply, block: Block, *, done: bool) -> OutputItem:
        id, text = _item_id(reply, block), block.text
        status: ItemStatus = "in_progress" if not done else "incomplete" if block.cut else "completed"
        if block.kind == "call":
            tool = self.tools[block.name]
            call = OutputCall(id=id, type="function_call", status=status, call_id=block.call_id, name=tool.name)
            if tool.namespace:
                call["namespace"] = tool.namespace
            if tool.type == "custom":
                return call | {"type": "custom_tool_call", "input": custom_input(text)}
            return call | {"arguments": text}
        if block.kind == "answer":
            content = [_answer_part(text, reply)] * done
            return OutputMessage(id=id, type="message", role="assistant", status=status, content=content)
        parts = [self._thought_part(text)] * done
        if self.summary:
            return OutputReasoning(id=id, type="reasoning", summary=parts, status=status)
        return OutputReasoning(id=id, type="reasoning", summary=[], status=status, content=parts)

    def _thought_part(self, text: str) -> ReasoningText:
        return {"type": "summary_text" if self.summary else "reasoning_text", "text": text}

    def _events(self, reply: Reply, step: Step, block: Block, text: str) -> Iterator[tuple[str, Json]]:
        if step == "open":
            yield "output_item.added", {"item": self._item(reply, block, done=False)}
        place: Json = {"item_id": _item_id(reply, block)}
        if block.kind != "call":
            yield from self._text_events(reply, step, block, text, place)
        elif self.tools[block.name].type == "custom":
            if step == "grow" and (added := custom_input_added(block.text, text)):
                yield "custom_tool_call_input.delta", place | {"delta": added}
            elif step == "close":
                yield "custom_tool_call_input.done", place | {"input": custom_input(block.text)}
        elif step == "grow":
            yield "function_call_arguments.delta", place | {"delta": text}
        elif step == "close":
            yield "function_call_arguments.done", place | {"name": self.tools[block.name].name, "arguments": block.text}
        if step == "close":
            yield "output_item.done", {"item": self._item(reply, block, done=True)}

    def _text_events(
        self, reply: Reply, step: Step, block: Block, text: str, place: Json
    ) -> Iterator[tuple[str, Json]]:
        part = (
            _answer_part(block.text, reply if step == "close" else None)
            if block.kind == "answer"
            else self._thought_part(block.text)
        )
        key, part_event, text_event = _PART_EVENTS[part["type"]]
        place = place | {f"{key}_index": 0}
        logprobs: Json = {"logprobs": chosen_logprobs(block.new_logprobs)} if block.kind == "answer" else {}
        if step == "open":
            yield f"{part_event}.added", place | {"part": part}
        elif step == "grow":
            yield f"{text_event}.delta", place | {"delta": text} | logprobs
        else:
            yield (
                f"{text_event}.done",
                place | {key: value for key, value in part.items() if key in ("text", "logprobs")},
            )
            yield f"{part_event}.done", place | {"part": part}


def _answer_part(text: str, reply: Reply | None) -> OutputText:
    logprobs = chosen_logprobs(reply.choices[0].said.logprobs) if reply else []
    return {"type": "output_text", "annotations": [], "logprobs": logprobs, "text": text}


def _item_id(reply: Reply, block: Block) -> str:
    return f"{_ID_PREFIXES[block.kind]}_{reply.id.removeprefix('resp_')}{block.index}"
