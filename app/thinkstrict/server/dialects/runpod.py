"""RunPod's /runsync: an OpenAI request and reply, each in an envelope."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from thinkstrict.errors import RequestError
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects.chat import ChatBody, ChatReply, write_chat
from thinkstrict.server.dialects.completions import CompletionBody, CompletionReply, write_completion
from thinkstrict.server.fields.body import Part, lift
from thinkstrict.server.fields.constraints import read_constraint
from thinkstrict.server.openapi import typed
from thinkstrict.server.reading import read_with
from thinkstrict.server.respond import Json, Writer, respond

router = APIRouter()


class RunPodBody(Part):
    """Any field of `input` may also be given inside `input.sampling_params`."""

    input: ChatBody | CompletionBody


class RunPodReply(TypedDict):
    id: str
    status: Literal["COMPLETED"]
    delayTime: int
    executionTime: int
    output: list[ChatReply | CompletionReply]


def _read(envelope: Json) -> tuple[AskGroup, Callable[[Reply], ChatReply | CompletionReply]]:
    fields = envelope.pop("input", None)
    if not isinstance(fields, dict):
        raise RequestError("input must be an object, with messages or a prompt", "input")
    stray, ignored = read_constraint(envelope)
    if stray:
        raise RequestError(f"{stray.origin} belongs inside input", stray.origin)
    for key in ("extra_body", "sampling_params", "openai_input"):
        fields = lift(fields, key)
    fields.pop("openai_route", None)  # `messages` or `prompt` already says which route is meant
    if fields.pop("apply_chat_template", False) and fields.get("messages") is None and "prompt" in fields:
        fields["messages"] = [{"role": "user", "content": fields.pop("prompt")}]
    ignored += ["stream"] if fields.pop("stream", False) else []

    write: Callable[[Reply], ChatReply | CompletionReply]
    if fields.get("messages") is None and "prompt" in fields:
        group, write = CompletionBody.read(fields).read_asks(), write_completion
    else:
        group, write = (body := ChatBody.read(fields)).read_asks(), partial(write_chat, body)
    return replace(group, ignored=(*group.ignored, *ignored)), write


@router.post("/runsync", **typed(RunPodBody, RunPodReply))
async def runsync(request: Request) -> Response:
    began = time.perf_counter()
    (group, write), notes = await read_with(request, _read)

    def enveloped(reply: Reply) -> RunPodReply:
        working = reply.usage.prompt_seconds + reply.usage.reply_seconds
        waiting = max(0.0, time.perf_counter() - began - working)
        return {
            "id": reply.id,
            "status": "COMPLETED",
            "delayTime": round(1000 * waiting),
            "executionTime": round(1000 * working),
            "output": [write(reply)],
        }

    return await respond(request, replace(group, notes=tuple(notes)), Writer("sync-", enveloped))
