"""Writes a reply of /v1/messages, plain or as its stream of events, and its errors."""

from collections.abc import AsyncIterator
from typing import Any, Literal

import pydantic_core
from sse_starlette import ServerSentEvent
from typing_extensions import TypedDict

from thinkstrict.errors import RequestError
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.blocks import Block, blocks_of, steps
from thinkstrict.server.dialects.extras import Extras, extras
from thinkstrict.server.errors import status_of
from thinkstrict.server.respond import Json, event

StopReason = Literal["end_turn", "max_tokens", "stop_sequence", "tool_use"]

_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
}
_STOP_REASONS: dict[str, StopReason] = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "thought": ("thinking_delta", "thinking"),
    "answer": ("text_delta", "text"),
    "call": ("input_json_delta", "partial_json"),
}
# Some clients drop a thinking block that has no signature. This server never verifies one.
_SIGNATURE = "unsigned"


class TextContent(TypedDict):
    type: Literal["text"]
    text: str


class ThinkingContent(TypedDict):
    type: Literal["thinking"]
    thinking: str
    signature: str


class ToolUseContent(TypedDict):
    type: Literal["tool_use"]
    id: str
    name: str
    input: dict[str, Any]


class MessageUsage(TypedDict):
    input_tokens: int
    cache_read_input_tokens: int
    cache_creation_input_tokens: int
    output_tokens: int


class MessageHead(TypedDict):
    id: str
    type: Literal["message"]
    role: Literal["assistant"]
    model: str


class MessageEnding(TypedDict):
    stop_reason: StopReason
    stop_sequence: str | None


class MessageReply(MessageHead, MessageEnding, Extras):
    content: list[TextContent | ThinkingContent | ToolUseContent]
    usage: MessageUsage


class MessageErrorDetail(TypedDict):
    type: str
    message: str


class MessageError(TypedDict):
    type: Literal["error"]
    error: MessageErrorDetail


def write_error(error: RequestError) -> MessageError:
    kind = _ERRORS.get(status_of(error), "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(error)}}


def plain(reply: Reply) -> MessageReply:
    content = [_content(block) for block in blocks_of(reply)]
    return {**_head(reply), "content": content, "usage": _usage(reply), **_ending(reply), **extras(reply)}


async def stream(reply: Reply) -> AsyncIterator[ServerSentEvent]:
    def named(name: str, **fields: Any) -> ServerSentEvent:
        return event({"type": name, **fields}, name)

    usage = {"input_tokens": reply.prompt_tokens, "output_tokens": 0}
    empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield named("message_start", message={**_head(reply), **empty})
    try:
        async for step, block, text in steps(reply):
            if step == "open":
                yield named("content_block_start", index=block.index, content_block=_content(block))
            elif step == "grow":
                kind, key = _DELTAS[block.kind]
                yield named("content_block_delta", index=block.index, delta={"type": kind, key: text})
            else:
                if block.kind == "thought":
                    signature = {"type": "signature_delta", "signature": _SIGNATURE}
                    yield named("content_block_delta", index=block.index, delta=signature)
                yield named("content_block_stop", index=block.index)
    except RequestError as error:
        yield event(write_error(error), "error")
    else:
        yield named("message_delta", delta=_ending(reply), usage=_usage(reply), **extras(reply))
        yield named("message_stop")


def _head(reply: Reply) -> MessageHead:
    return {"id": reply.id, "type": "message", "role": "assistant", "model": reply.model}


def _content(block: Block) -> TextContent | ThinkingContent | ToolUseContent:
    if block.kind == "call":
        arguments = pydantic_core.from_json(block.text or "{}", allow_partial=block.cut)
        return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": arguments}
    if block.kind == "thought":
        return {"type": "thinking", "thinking": block.text, "signature": _SIGNATURE if block.text else ""}
    return {"type": "text", "text": block.text}


def _ending(reply: Reply) -> MessageEnding:
    choice = reply.choices[0]
    reason: StopReason = "stop_sequence" if choice.done.stop else _STOP_REASONS[choice.finish_reason]
    return {"stop_reason": reason, "stop_sequence": choice.done.stop}


def _usage(reply: Reply) -> MessageUsage:
    """In Anthropic's API, `input_tokens` excludes the tokens that were read from the KV cache."""
    usage = reply.usage
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.thought_tokens + usage.answer_tokens,
    }
