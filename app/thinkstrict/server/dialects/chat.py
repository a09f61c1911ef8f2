"""OpenAI's /v1/chat/completions."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator
from sse_starlette import ServerSentEvent
from typing_extensions import TypedDict

from thinkstrict.engine.protocol.events import Answer, Done, Logprob, Thought, Trial
from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Ask, Call, Message, Role, Tool, sources_of
from thinkstrict.prompt.calls import CallArguments, CallStart
from thinkstrict.prompt.constraints import dump
from thinkstrict.runtime.choice import Choice, FinishReason, Piece
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.reply import Reply
from thinkstrict.server.dialects import openai
from thinkstrict.server.fields.body import Part, read_json
from thinkstrict.server.fields.options import Options
from thinkstrict.server.fields.tools import Mode, read_tools
from thinkstrict.server.openapi import typed
from thinkstrict.server.respond import Json, Writer, respond

router = APIRouter()

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class TextPart(Part):
    type: str = "text"
    text: str = ""
    refusal: str = ""

    @field_validator("type")
    @classmethod
    def _text_only(cls, kind: str) -> str:
        if kind not in ("text", "input_text", "output_text", "refusal"):
            raise ValueError(f"this server takes text only, not {kind}")
        return kind


def joined(content: str | list[TextPart]) -> str:
    return content if isinstance(content, str) else "\n".join(part.text or part.refusal for part in content)


class CalledFunction(Part):
    name: str
    arguments: str | dict[str, Any] = ""


class PastCall(Part):
    id: str = ""
    function: CalledFunction


class ChatMessage(Part):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[TextPart] = ""
    reasoning_content: str = ""
    reasoning: str = ""
    tool_calls: list[PastCall] = []
    tool_call_id: str = ""
    prefix: bool = False

    def message(self) -> Message:
        calls = tuple(
            Call(call.id, call.function.name, text if isinstance(text := call.function.arguments, str) else dump(text))
            for call in self.tool_calls
        )
        thought = self.reasoning_content or self.reasoning
        return Message(_ROLES.get(self.role, "tool"), joined(self.content), thought, calls, self.tool_call_id)


class Function(Part):
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None


class FunctionTool(Part):
    type: Literal["function"] = "function"
    function: Function


class ChatBody(Options):
    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[FunctionTool] = []
    tool_choice: Mode | Literal["any"] | FunctionTool = "auto"
    parallel_tool_calls: bool = True
    continue_final_message: bool = False
    add_generation_prompt: bool = False
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=20)
    stream_options: openai.StreamOptions = openai.StreamOptions()

    def read_asks(self) -> AskGroup:
        last = self.messages[-1]
        marked = self.continue_final_message or last.prefix
        if marked and (self.add_generation_prompt or last.role != "assistant" or last.tool_calls):
            raise RequestError(
                "only a last message from the assistant can be continued, without tool_calls or add_generation_prompt",
                "continue_final_message",
            )
        choice = self.tool_choice
        mode: Mode = "auto" if choice == "auto" else "none" if choice == "none" else "required"
        named = choice.function.name if isinstance(choice, FunctionTool) else None
        tools = [Tool(tool.function.name, tool.function.description, tool.function.parameters) for tool in self.tools]
        messages = tuple(message.message() for message in self.messages)
        ask = Ask(
            messages=messages,
            sources=sources_of(enumerate(messages)),
            continue_last=not self.add_generation_prompt,
            tools=read_tools(tools, mode, named, parallel=self.parallel_tool_calls),
            logprobs=self.top_logprobs if self.logprobs or self.top_logprobs else None,
        )
        return self.group([ask])


class TokenLogprob(TypedDict):
    token: str
    logprob: float
    bytes: list[int]


class ChosenLogprob(TokenLogprob):
    top_logprobs: list[TokenLogprob]


class ChatLogprobs(TypedDict):
    content: list[ChosenLogprob]


class FunctionCall(TypedDict):
    name: str
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: FunctionCall


class CallFields(TypedDict, total=False):
    tool_calls: list[ToolCall]


class AssistantMessage(openai.ThoughtFields, CallFields):
    role: Literal["assistant"]
    content: str | None
    refusal: None


class ChatChoice(openai.OwnReport):
    index: int
    message: AssistantMessage
    logprobs: ChatLogprobs | None
    finish_reason: FinishReason


class ChatReply(openai.Head, openai.Totals):
    choices: list[ChatChoice]


def _logprobs(logprobs: Iterable[Logprob]) -> ChatLogprobs:
    def entry(each: Logprob) -> TokenLogprob:
        return {"token": each.piece.decode(errors="replace"), "logprob": each.logprob, "bytes": list(each.piece)}

    return {"content": [{**entry(each), "top_logprobs": list(map(entry, each.alternatives))} for each in logprobs]}


def _call(id: str, name: str, arguments: str) -> ToolCall:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _choice(reply: Reply, index: int) -> ChatChoice:
    choice = reply.choices[index]
    said = choice.said
    content = said.answer or (None if said.calls else "")
    calls: CallFields = {"tool_calls": [_call(c.id, c.name, c.arguments) for c in said.calls]} if said.calls else {}
    thought = openai.thought_fields(said.thought)
    return {
        "index": index,
        "message": {"role": "assistant", "content": content, "refusal": None, **thought, **calls},
        "logprobs": None if choice.plan.job.logprobs is None else _logprobs(said.logprobs),
        "finish_reason": choice.finish_reason,
        **openai.own_report(reply, choice),
    }


def write_chat(reply: Reply) -> ChatReply:
    choices = [_choice(reply, index) for index in range(len(reply.choices))]
    return {**openai.head(reply, "chat.completion"), "choices": choices, **openai.totals(reply)}


def _delta(choice: Choice, piece: Piece) -> Json:
    match piece:
        case Thought(text):
            return {"delta": openai.thought_fields(text)}
        case Answer(text, logprobs):
            return {"delta": {"content": text}} | ({"logprobs": _logprobs(logprobs)} if logprobs else {})
        case CallStart(index, id, name):
            return {"delta": {"tool_calls": [{"index": index, **_call(id, name, "")}]}}
        case CallArguments(index, text):
            return {"delta": {"tool_calls": [{"index": index, "function": {"arguments": text}}]}}
        case Trial(text, confidence):
            return {"delta": {}, "trial": {"text": text, "confidence": round(confidence, 3)}}
        case Done():
            return {"delta": {}, "finish_reason": choice.finish_reason}


def chat_chunks(reply: Reply, body: ChatBody) -> AsyncIterator[Json]:
    """The chunks of a streamed reply, without SSE framing. A model from `thinkstrict.load` is read this way too."""
    opening = [{"delta": {"role": "assistant", "content": ""}}] * body.n
    return openai.chunks(reply, "chat.completion.chunk", body.stream_options, opening, _delta)


@router.post("/v1/chat/completions", **typed(ChatBody, ChatReply, streams=True))
async def chat_completions(request: Request) -> Response:
    body = ChatBody.read(await read_json(request))

    def stream(reply: Reply) -> AsyncIterator[ServerSentEvent]:
        return openai.events(chat_chunks(reply, body))

    return await respond(request, body.read_asks(), Writer("chatcmpl-", write_chat, stream if body.stream else None))
