"""Fills a chat's reply in from the model's stream."""

import json
import re
import time
from typing import Any

from pydantic import TypeAdapter

import thinkstrict
from thinkstrict.client.opening import KEY_VARIABLE
from thinkstrict.client.restating import restated
from thinkstrict.client.streams import AsyncStream
from thinkstrict_tui.chat import Reply, Report

_TOKEN = re.compile(r"\w{1,12}|[^\w\s]{1,3}")


async def fill(reply: Reply, stream: AsyncStream[Any], adapter: TypeAdapter[Any] | None) -> None:
    """An error becomes the reply's state."""
    began = None
    try:
        async with stream:
            reply.id = stream.id
            async for part in stream:
                if part.reply:
                    _finish(reply, part.reply)
                    _note_changes(reply, restated(adapter, part.reply) if adapter else None)
                    continue
                add(reply, part)
                if not reply.is_empty:
                    began = began or time.monotonic()
                    if (seconds := time.monotonic() - began) > 1:
                        reply.tokens_per_second = (reply.thought_tokens + reply.answer_tokens) / seconds
    except thinkstrict.Error as error:
        if isinstance(error, thinkstrict.AnswerError) and error.reply.finish_reason:
            _finish(reply, error.reply)
        if reply.state != "cut":
            reply.state, reply.error = "failed", explained(error)


def explained(error: thinkstrict.Error) -> str:
    if isinstance(error, thinkstrict.RequestError) and error.code == "invalid_api_key":
        return f"the API key is missing or wrong; give the server's with --api-key or {KEY_VARIABLE}"
    return str(error)


def add(reply: Reply, part: thinkstrict.Part[Any]) -> None:
    """Counts are estimates until the end, since a fast server sends many tokens in one part. A prefill counts none."""
    reply.trial = part.trial or reply.trial
    if part.thought:
        reply.thought += part.thought
        reply.thought_tokens += _tokens_in(part.thought) * (reply.thought != reply.prefill.thought)
    if part.text:
        reply.answer += part.text
        reply.answer_tokens += _tokens_in(part.text) * (reply.answer != reply.prefill.answer)


def _tokens_in(text: str) -> int:
    return max(1, len(_TOKEN.findall(text)))


def _finish(reply: Reply, whole: thinkstrict.Reply[Any]) -> None:
    reply.state, reply.model = "cut" if whole.finish_reason == "length" else "finished", whole.model
    reply.thought_tokens, reply.answer_tokens = whole.usage.thought_tokens, whole.usage.answer_tokens
    reply.tokens_per_second = whole.usage.tokens_per_second
    reply.report = Report.model_validate(whole.report)


def _note_changes(reply: Reply, validated: str | None) -> None:
    if validated is not None and json.loads(validated) != json.loads(reply.answer):
        reply.report.notes.append(f"the class turns this into {validated}")
