"""OpenAI's /v1/completions, whose prompt is used without a chat template."""

import codecs
import itertools
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field, StrictInt
from sse_starlette import ServerSentEvent
from typing_extensions import TypedDict

from thinkstrict.engine.protocol.events import Answer, Done, Logprob, Thought
from thinkstrict.prompt.ask import Ask
from thinkstrict.runtime.choice import Choice, FinishReason, Piece
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects import openai
from thinkstrict.server.fields.options import SharedFields
from thinkstrict.server.openapi import typed
from thinkstrict.server.reading import read_asks
from thinkstrict.server.respond import EVENTS, Json, Writer, respond

router = APIRouter()


Tokens = Annotated[list[StrictInt], Field(min_length=1)]


class CompletionBody(SharedFields):
    prompt: str | Tokens | Annotated[list[str | Tokens], Field(min_length=1)]
    logprobs: int | None = Field(default=None, ge=0, le=20)
    stream_options: openai.StreamOptions = openai.StreamOptions()

    def read_asks(self) -> AskGroup:
        prompts: Any = [self.prompt] if isinstance(self.prompt, str) or isinstance(self.prompt[0], int) else self.prompt
        asks = [Ask(raw=each) if isinstance(each, str) else Ask(raw="", raw_tokens=tuple(each)) for each in prompts]
        return self.group([replace(ask, logprobs=self.logprobs) for ask in asks])


class CompletionLogprobs(TypedDict):
    tokens: list[str]
    token_logprobs: list[float | None]  # the first token of a prompt has none
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


class CompletionChoice(openai.ThoughtFields, openai.OwnReport):
    index: int
    text: str
    logprobs: CompletionLogprobs | None
    finish_reason: FinishReason


class CompletionReply(openai.Head, openai.Totals):
    choices: list[CompletionChoice]


def _logprobs(logprobs: Sequence[Logprob], offset: int) -> CompletionLogprobs:
    def text(each: Logprob) -> str:
        return each.piece.decode(errors="replace")

    def top(each: Logprob) -> dict[str, float] | None:
        found: dict[str, float] = {}
        for one in each.alternatives:
            found.setdefault(text(one), one.logprob)  # parts of characters all read alike, and the likeliest stands
        return None if math.isnan(each.logprob) else found

    decoder = codecs.getincrementaldecoder("utf-8")("replace")  # a character may be split between tokens
    lengths = (len(decoder.decode(each.piece)) for each in logprobs)
    return {
        "tokens": [text(each) for each in logprobs],
        "token_logprobs": [None if math.isnan(each.logprob) else each.logprob for each in logprobs],
        "top_logprobs": [top(each) for each in logprobs],
        "text_offset": list(itertools.accumulate(lengths, initial=offset))[:-1],
    }


def write_completion(reply: Reply) -> CompletionReply:
    choices: list[CompletionChoice] = [
        {
            "index": index,
            "text": choice.said.answer,
            **openai.thought_fields(choice.said.thought, is_shown=choice.said.has_thought),
            "logprobs": None if choice.plan.job.logprobs is None else _logprobs(choice.said.logprobs, 0),
            "finish_reason": choice.finish_reason,
            **openai.own_report(reply, choice),
        }
        for index, choice in enumerate(reply.choices)
    ]
    return {**openai.head(reply, "text_completion"), "choices": choices, **openai.totals(reply)}


def _delta(choice: Choice, piece: Piece) -> Json:
    match piece:
        case Thought(text):
            return {"text": "", **openai.thought_fields(text)}
        case Answer(text, logprobs):
            return {
                "text": text,
                "logprobs": _logprobs(logprobs, len(choice.said.answer) - len(text)) if logprobs else None,
            }
        case Done():
            return {"text": "", "finish_reason": choice.finish_reason}
    return {"text": ""}


@router.post("/v1/completions", **typed(CompletionBody, CompletionReply, streams=EVENTS))
async def completions(request: Request) -> Response:
    body, group = await read_asks(request, CompletionBody.read)
    opening = [{"text": ""}] * len(group.asks)  # so that the client has the id before the first token

    def stream(reply: Reply) -> AsyncIterator[ServerSentEvent]:
        return openai.events(openai.chunks(reply, "text_completion", body.stream_options, opening, _delta))

    return await respond(request, group, Writer("cmpl-", write_completion, stream if body.stream else None))
