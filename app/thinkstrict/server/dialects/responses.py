"""OpenAI's /v1/responses: reads its request. Nothing is stored, so each request carries its whole conversation."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator, model_validator

from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Ask, Call, Message, Tool, sources_of
from thinkstrict.runtime.group import AskGroup
from thinkstrict.server.dialects.blocks import refuse_choices
from thinkstrict.server.dialects.chat import TextPart, joined
from thinkstrict.server.dialects.responses_reply import ResponseReply, ResponseSettings, ResponseWriter
from thinkstrict.server.fields.body import Part, read_json
from thinkstrict.server.fields.options import Limit, Options
from thinkstrict.server.fields.thinking import Reasoning
from thinkstrict.server.fields.tools import Mode, read_tools
from thinkstrict.server.openapi import typed
from thinkstrict.server.respond import Writer, respond

router = APIRouter()

_WHOLE_INPUT = "thinkstrict_whole_input"  # marks the item that stands for an `input` that was one text
_STATEFUL = {
    "previous_response_id": "send the earlier input and output items in input",
    "conversation": "send its items in input",
    "prompt": "send its text in instructions or input",
    "background": "wait for the reply, or stream it",
}


class MessageItem(Part):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart] = ""

    def message(self) -> Message:
        return Message("system" if self.role == "developer" else self.role, joined(self.content))


class ThoughtPart(Part):
    text: str = ""


class ReasoningItem(Part):
    type: Literal["reasoning"]
    content: list[ThoughtPart] = []
    summary: list[ThoughtPart] = []

    def message(self) -> Message:
        return Message("assistant", thought="\n".join(part.text for part in self.content or self.summary))


class CallItem(Part):
    type: Literal["function_call"]
    call_id: str = ""
    name: str
    arguments: str = ""

    def message(self) -> Message:
        return Message("assistant", calls=(Call(self.call_id, self.name, self.arguments),))


class ResultItem(Part):
    type: Literal["function_call_output"]
    call_id: str = ""
    output: str | list[TextPart] = ""

    def message(self) -> Message:
        return Message("tool", joined(self.output), call_id=self.call_id)


Item = Annotated[MessageItem | ReasoningItem | CallItem | ResultItem, Field(discriminator="type")]


class NamedFunction(Part):
    type: str = "function"
    name: str

    @model_validator(mode="before")
    @classmethod
    def _functions_only(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("type") not in (None, "function"):
            raise ValueError(f"this server has function tools only, not {data['type']}")
        return data


class ResponseTool(NamedFunction):
    description: str = ""
    parameters: dict[str, Any] | None = None


class AllowedTools(Part):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"] = "auto"
    tools: list[NamedFunction] = Field(min_length=1)


class SummarisedReasoning(Reasoning):
    summary: str | None = None


class ResponseBody(Options):
    input: Annotated[list[Item], Field(min_length=1)]
    instructions: str | None = None
    text: dict[str, Any] = {}
    reasoning: SummarisedReasoning = SummarisedReasoning()
    tools: list[ResponseTool] = []
    tool_choice: Mode | AllowedTools | NamedFunction = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: Limit | None = None
    metadata: dict[str, str] = {}
    store: bool = False

    @field_validator("input", mode="before", json_schema_input_type=str | list[Item])
    @classmethod
    def _as_items(cls, given: Any) -> Any:
        items = [{"role": "user", "content": given, _WHOLE_INPUT: True}] if isinstance(given, str) else given
        if not isinstance(items, list):
            raise ValueError("must be a text or a list of items")
        return [item | {"type": item.get("type") or "message"} if isinstance(item, dict) else item for item in items]

    def read_asks(self) -> AskGroup:
        refuse_choices(self)
        choice = self.tool_choice
        mode = choice if isinstance(choice, str) else choice.mode if isinstance(choice, AllowedTools) else "required"
        shown = [Tool(tool.name, tool.description, tool.parameters) for tool in self.tools]
        named = choice.name if isinstance(choice, NamedFunction) else None
        tools = read_tools(shown, mode, named, parallel=self.parallel_tool_calls)
        if isinstance(choice, AllowedTools):
            for tool in choice.tools:
                read_tools(shown, mode, tool.name, parallel=False)  # refuses a name that no tool has
            tools = tools and replace(tools, callable=tuple(dict.fromkeys(tool.name for tool in choice.tools)))
        system = [Message("system", self.instructions)] if self.instructions else []
        items = [item.message() for item in self.input]
        is_one_text = _WHOLE_INPUT in (self.input[0].model_extra or {})
        places: list[int | str] = ["input"] if is_one_text else [*range(len(items))]
        sources = sources_of([*(("instructions", each) for each in system), *zip(places, items, strict=True)])
        ask = Ask(messages=(*system, *_merge_turns(items)), sources=sources, tools=tools)
        limit = {} if self.max_output_tokens is None else {"max_tokens": self.max_output_tokens}
        text = {f"text.{key}": value for key, value in self.text.items()}
        return self.model_copy(update=limit).group([ask], ["store"] * self.store, **text)

    def writer(self) -> ResponseWriter:
        settings: ResponseSettings = {
            "temperature": self.temperature,
            "top_p": self.top_p,
            "instructions": self.instructions,
            "tool_choice": self.tool_choice if isinstance(self.tool_choice, str) else self.tool_choice.model_dump(),
            "parallel_tool_calls": self.parallel_tool_calls,
            "max_output_tokens": self.max_output_tokens,
            "metadata": self.metadata,
            "tools": [tool.model_dump() | {"strict": True} for tool in self.tools],
            "text": {"format": {"type": "text"}} | self.text,
        }
        return ResponseWriter(settings, summary=self.reasoning.summary is not None)


def _merge_turns(messages: list[Message]) -> list[Message]:
    """Merges adjacent assistant items: a thought, an answer and tool calls are one turn to a chat template."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1].role == message.role == "assistant":
            last = turns.pop()
            text, thought = (
                "\n".join(filter(None, (getattr(last, key), getattr(message, key)))) for key in ("text", "thought")
            )
            message = Message("assistant", text, thought, last.calls + message.calls)
        turns.append(message)
    return turns


@router.post("/v1/responses", **typed(ResponseBody, ResponseReply, streams=True))
async def responses(request: Request) -> Response:
    fields = await read_json(request)
    for name, advice in _STATEFUL.items():
        if fields.pop(name, None):
            raise RequestError(f"{name} needs a server that stores things, and this one stores nothing; {advice}", name)
    body = ResponseBody.read(fields)
    writer = body.writer()
    return await respond(
        request, body.read_asks(), Writer("resp_", writer.plain, writer.stream if body.stream else None)
    )
