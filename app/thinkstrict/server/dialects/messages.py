"""Anthropic's /v1/messages: reads its request, and counts its tokens."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, field_validator, model_validator
from typing_extensions import TypedDict

from thinkstrict.prompt.ask import Ask, Call, Message, Tool
from thinkstrict.prompt.constraints import dump
from thinkstrict.runtime.counting import count_tokens
from thinkstrict.runtime.group import AskGroup
from thinkstrict.server.dialects import messages_reply as written
from thinkstrict.server.dialects.blocks import refuse_choices
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.content import Content, Result, TextPart, message_of
from thinkstrict.server.fields.images import ImagePart
from thinkstrict.server.fields.options import SharedFields, Stop
from thinkstrict.server.fields.sloppy import note
from thinkstrict.server.fields.sources import sources_of
from thinkstrict.server.fields.thinking import Effort, ThinkingObject
from thinkstrict.server.fields.tools import Mode, read_tools
from thinkstrict.server.openapi import typed
from thinkstrict.server.reading import read_asks
from thinkstrict.server.respond import EVENTS, Writer, respond

router = APIRouter()

_MODES: dict[str, Mode] = {"auto": "auto", "any": "required", "tool": "required", "none": "none"}


class TextBlock(TextPart):
    type: Literal["text", "document", "search_result"] = "text"


class ImageBlock(ImagePart):
    type: Literal["image"]


class ThinkingBlock(Part):
    type: Literal["thinking", "redacted_thinking"]
    thinking: str = ""


class ToolUse(Part):
    type: Literal["tool_use"]
    id: str = ""
    name: str
    input: dict[str, Any] = {}


class ToolResult(Part):
    type: Literal["tool_result"]
    tool_use_id: str = ""
    content: Result = ""
    is_error: bool = False


Block = Annotated[TextBlock | ImageBlock | ThinkingBlock | ToolUse | ToolResult, Field(discriminator="type")]


def _is_of_a_server_tool(block: Any) -> bool:
    return isinstance(block, dict) and str(block.get("type")).endswith(("_tool_use", "_tool_result"))


class Turn(Part):
    role: Literal["system", "user", "assistant"]
    content: list[Block]

    @field_validator("content", mode="before", json_schema_input_type=str | list[Block])
    @classmethod
    def _as_blocks(cls, content: Any) -> Any:
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if isinstance(blocks, list) and len(kept := [each for each in blocks if not _is_of_a_server_tool(each)]) < len(
            blocks
        ):
            note("the calls and results of tools that another server ran were left out of the conversation")
            return kept
        return blocks

    @model_validator(mode="after")
    def _blocks_match_role(self) -> "Turn":
        for block in self.content:
            if block.type != "text" and (self.role == "assistant") == isinstance(block, ToolResult | ImageBlock):
                raise ValueError(f"a {block.type} block does not go in a message from the {self.role}")
        return self

    def source(self) -> Message:
        """Its text blocks and tool results, one after another. The offsets of evidence count in this."""
        parts: list[TextPart] = []
        for block in self.content:
            if isinstance(block, TextBlock):
                parts.append(block)
            elif isinstance(block, ToolResult) and isinstance(block.content, str):
                parts.append(TextPart(text=block.content))
            elif isinstance(block, ToolResult):
                parts += [each for each in block.content if isinstance(each, TextPart)] or [TextPart()]
        whole = message_of(self.role, parts)
        return replace([*self.messages()][-1], text=whole.text, locate=whole.locate)

    def messages(self) -> Iterator[Message]:
        results = [block for block in self.content if isinstance(block, ToolResult)]
        for result in results:
            yield replace(message_of("tool", result.content, "Error: " * result.is_error), call_id=result.tool_use_id)
        said = message_of(self.role, [block for block in self.content if isinstance(block, TextBlock | ImageBlock)])
        thought = "\n".join(block.thinking for block in self.content if isinstance(block, ThinkingBlock))
        calls = tuple(Call(use.id, use.name, dump(use.input)) for use in self.content if isinstance(use, ToolUse))
        if said.text or said.images or said.transcribed or not results:
            yield replace(said, thought=thought, calls=calls)


class ClientTool(Part):
    type: str = "custom"  # any other is defined by Anthropic, and has no schema here
    name: str = ""
    description: str = ""
    input_schema: dict[str, Any] | None = None


class ToolChoice(Part):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class DisplayedThinking(ThinkingObject):
    display: str | None = None


class OutputConfig(Part):
    format: dict[str, Any] | None = None
    effort: Effort | None = None


class MessagesBody(SharedFields):
    messages: list[Turn] = Field(min_length=1)
    system: Content = ""
    stop_sequences: list[Stop] = Field(default=[], max_length=64)
    thinking: DisplayedThinking | None = None
    output_config: OutputConfig = OutputConfig()
    tools: list[ClientTool] = []
    tool_choice: ToolChoice = ToolChoice()

    def read_asks(self) -> AskGroup:
        refuse_choices(self)
        choice, config = self.tool_choice, self.output_config
        tools = read_tools(
            [Tool(tool.name, tool.description, tool.input_schema) for tool in self.tools if tool.type == "custom"],
            _MODES[choice.type],
            choice.name if choice.type == "tool" else None,
            parallel=not choice.disable_parallel_tool_use,
        )
        system = [message_of("system", self.system)] if self.system else []
        sent = (turn.source() for turn in self.messages)
        ask = Ask(
            messages=(*system, *(each for turn in self.messages for each in turn.messages())),
            sources=sources_of([*(("system", each) for each in system), *enumerate(sent)]),
            tools=tools,
        )
        # Many programs read content[0].text, so a thinking block is sent only if the request has `thinking`.
        shown = self.include_reasoning and self.thinking is not None and self.thinking.display != "omitted"
        renamed = {
            "stop": ("stop_sequences", self.stop_sequences),
            "reasoning_effort": ("output_config.effort", config.effort),
        }
        given = {field: value for field, (_, value) in renamed.items() if value}
        nested = {f"output_config.{key}": value for key, value in config.model_dump(exclude={"effort"}).items()}
        skipped = [f"tools[{n}] ({tool.type:.64})" for n, tool in enumerate(self.tools) if tool.type != "custom"]
        group = self.model_copy(update=given | {"include_reasoning": shown}).group([ask], skipped, **nested)

        def as_sent(fields: Any) -> tuple[str, ...]:
            return tuple(renamed[field][0] if field in given else field for field in fields)

        spellings = {part: as_sent(fields) for part, fields in group.spellings.items()}
        return replace(group, ignored=as_sent(group.ignored), spellings=spellings)


class TokenCount(TypedDict):
    input_tokens: int


@router.post("/v1/messages", **typed(MessagesBody, written.MessageReply, streams=EVENTS, error=written.MessageError))
async def messages(request: Request) -> Response:
    body, group = await read_asks(request, MessagesBody.read)
    writer = Writer("msg_", written.plain, written.stream if body.stream else None)
    return await respond(request, group, writer)


@router.post("/v1/messages/count_tokens", **typed(MessagesBody, TokenCount, error=written.MessageError))
async def message_tokens(request: Request) -> TokenCount:
    _, group = await read_asks(request, MessagesBody.read)
    return {"input_tokens": await count_tokens(request.app.state.host, group)}
