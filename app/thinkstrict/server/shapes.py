"""The types of replies, for /docs. Replies are written as plain dictionaries, and tests hold them to these."""

from typing import Any, Literal

from pydantic import BaseModel


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorReply(BaseModel):
    error: ErrorDetail


class ResidualKeyword(BaseModel):
    pointer: str
    keyword: str


class Report(BaseModel):
    constraint: str | None
    valid: bool | None
    thought_ended_by: str | None
    residual: list[ResidualKeyword]
    overruled: list[str] = []
    ignored: list[str]
    notes: list[str]


class Figures(BaseModel):
    """What every dialect's reply carries."""

    timings: dict[str, float]
    thinkstrict: Report


class TokenCounts(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]
    completion_tokens_details: dict[str, int]


class OpenAiReply(Figures):
    id: str
    object: str
    created: int
    model: str
    usage: TokenCounts


class Thoughtful(BaseModel):
    reasoning_content: str = ""
    reasoning: str = ""


class Ending(BaseModel):
    index: int
    logprobs: dict[str, Any] | None
    finish_reason: Literal["stop", "length", "tool_calls"]


class FunctionCall(BaseModel):
    name: str
    arguments: str


class ToolCall(BaseModel):
    id: str
    type: Literal["function"]
    function: FunctionCall


class AssistantMessage(Thoughtful):
    role: Literal["assistant"]
    content: str | None
    tool_calls: list[ToolCall] = []


class ChatChoice(Ending):
    message: AssistantMessage


class ChatReply(OpenAiReply):
    choices: list[ChatChoice]


class CompletionChoice(Ending, Thoughtful):
    text: str


class CompletionReply(OpenAiReply):
    choices: list[CompletionChoice]


class RunPodReply(BaseModel):
    id: str
    status: Literal["COMPLETED"]
    delayTime: int
    executionTime: int
    output: list[ChatReply | CompletionReply]


class GrammarReply(BaseModel):
    gbnf: str
    residual: list[ResidualKeyword]
    notes: list[str]


class Health(BaseModel):
    status: Literal["ok", "loading"]
    model: str
    slots: int


class OfferedModel(BaseModel):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    thinks: bool | None


class ModelList(BaseModel):
    object: Literal["list"]
    data: list[OfferedModel]


class Answering(BaseModel):
    id: str
    status: Literal["answering"]
