"""Reads a request of /v1/responses."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PrivateAttr

from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Ask, Message
from thinkstrict.runtime.group import AskGroup
from thinkstrict.server.dialects.blocks import refuse_choices
from thinkstrict.server.dialects.responses.reply import ResponseSettings
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.content import Content, Result, message_of
from thinkstrict.server.fields.openai_tools import PastCall, ToolFields
from thinkstrict.server.fields.options import Limit, SharedFields
from thinkstrict.server.fields.sources import sources_of
from thinkstrict.server.fields.thinking import Reasoning

_WHOLE_INPUT = "thinkstrict_whole_input"  # marks the item that stands for an `input` that was one text
_LOGPROBS = "message.output_text.logprobs"
_CALLS = ("function_call", "custom_tool_call")


class MessageItem(Part):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: Content = ""

    def message(self) -> Message:
        return message_of("system" if self.role == "developer" else self.role, self.content)


class ThoughtPart(Part):
    text: str = ""


class ReasoningItem(Part):
    type: Literal["reasoning"]
    content: list[ThoughtPart] = []
    summary: list[ThoughtPart] = []

    def message(self) -> Message:
        return Message("assistant", thought="\n".join(part.text for part in self.content or self.summary))


class CallItem(PastCall):
    type: Literal["function_call", "custom_tool_call"]
    call_id: str = ""
    name: str

    def message(self) -> Message:
        return Message("assistant", calls=(self.call(self.call_id),))


class ResultItem(Part):
    type: Literal["function_call_output", "custom_tool_call_output"]
    call_id: str = ""
    output: Result = ""

    def message(self) -> Message:
        return replace(message_of("tool", self.output), call_id=self.call_id)


class SkippedItem(Part):
    """A call or a result of a tool that only OpenAI can run, such as `web_search_call`."""

    type: Literal["skipped"]


def _as_items(given: Any) -> Any:
    items = [{"role": "user", "content": given, _WHOLE_INPUT: True}] if isinstance(given, str) else given
    if not isinstance(items, list):
        raise ValueError("must be a text or a list of items")
    return [_typed(item) if isinstance(item, dict) else item for item in items]


def _typed(item: dict[str, Any]) -> dict[str, Any]:
    kind = item.get("type") or "message"
    is_built_in = str(kind).endswith(("_call", "_output", "_list_tools")) and not str(kind).startswith(_CALLS)
    return {"type": "skipped"} if is_built_in else item | {"type": kind}


Item = Annotated[MessageItem | ReasoningItem | CallItem | ResultItem | SkippedItem, Field(discriminator="type")]


class Items(Part):
    input: Annotated[list[Item], BeforeValidator(_as_items, json_schema_input_type=str | list[Item])] = []


class SummarisedReasoning(Reasoning):
    summary: str | None = None


class ResponseBody(SharedFields, ToolFields, Items):
    instructions: str | None = None
    previous_response_id: str | None = None
    text: dict[str, Any] = {}
    reasoning: SummarisedReasoning = SummarisedReasoning()
    max_output_tokens: Limit | None = None
    top_logprobs: int = Field(default=0, ge=0, le=20)
    include: list[str] = []
    metadata: dict[str, str] = {}
    store: bool = True
    _history: list[Item] = PrivateAttr(default=[])

    @property
    def history(self) -> list[Item]:
        return self._history

    def follow(self, items: list[dict[str, Any]]) -> None:
        """Puts the previous response's conversation before the input."""
        self._history = Items.read({"input": items}).input

    def read_asks(self) -> AskGroup:
        refuse_choices(self)
        if not (self.input or self.history):
            raise RequestError("input: give a text or at least one item", "input")
        is_one_text = self.input and _WHOLE_INPUT in (self.input[0].model_extra or {})
        items = [("previous_response_id", item) for item in self.history]
        placed = [*items, *(("input" if is_one_text else place, item) for place, item in enumerate(self.input))]
        sent: list[tuple[int | str, Message]] = [("instructions", Message("system", self.instructions or ""))]
        sent += [(place, item.message()) for place, item in placed if not isinstance(item, SkippedItem)]
        ask = Ask(
            messages=tuple(merge_turns([message for _, message in sent])),
            sources=sources_of(sent),
            continue_last=bool(self.input),
            tools=self.toolbox.tools,
            logprobs=self.top_logprobs if self.top_logprobs or _LOGPROBS in self.include else None,
        )
        ignored = [f"input[{place}]" for place, item in enumerate(self.input) if isinstance(item, SkippedItem)]
        ignored += ["include"] * bool(set(self.include) - {_LOGPROBS})
        limit = {} if self.max_output_tokens is None else {"max_tokens": self.max_output_tokens}
        text = {f"text.{key}": value for key, value in self.text.items()}
        return self.model_copy(update=limit).group([ask], [*self.toolbox.ignored, *ignored], **text)

    def settings(self) -> ResponseSettings:
        choice = self.tool_choice
        tools = [tool.model_dump(exclude_unset=True) | {"type": tool.type} for tool in self.tools]
        return {
            "temperature": self.sampling["temperature"],
            "top_p": self.sampling["top_p"],
            "instructions": self.instructions,
            "previous_response_id": self.previous_response_id,
            "tool_choice": choice if isinstance(choice, str) else choice.model_dump(exclude_unset=True),
            "parallel_tool_calls": self.parallel_tool_calls,
            "max_output_tokens": self.max_output_tokens,
            "metadata": self.metadata,
            "tools": [
                {"parameters": None} | tool | {"strict": True} if tool["type"] == "function" else tool for tool in tools
            ],
            "text": {"format": {"type": "text"}} | self.text,
        }


def merge_turns(messages: list[Message]) -> list[Message]:
    """Merges adjacent assistant items: a thought, an answer and tool calls are one turn to a chat template."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1].role == message.role == "assistant":
            last = turns.pop()
            text, thought = (
                "\n".join(filter(None, (getattr(last, key), getattr(message, key)))) for key in ("text", "thought")
            )
            message = Message(
                "assistant", text, thought, last.calls + message.calls, images=last.images + message.images
            )
        turns.append(message)
    return turns
