"""OpenAI's kinds of tool. Chat completions nest a tool's fields under its type, and Responses do not.

The model sees only functions. A namespace's tools get its name as a prefix, and a custom tool has the one argument
`input`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pydantic_core
from pydantic import Field, model_validator

from grammars import GrammarError
from grammars.lark import lark_to_regex
from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Call, Tool, Tools
from thinkstrict.prompt.constraints import dump
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.sloppy import note
from thinkstrict.server.fields.tools import Mode, read_tools

_RUN_BY_CLIENT = ("function", "custom")


class Typed(Part):
    """An object whose fields may be nested under the name of its type."""

    type: str = "function"

    @model_validator(mode="before")
    @classmethod
    def _flattened(cls, data: Any) -> Any:
        kind = data.get("type") or "function" if isinstance(data, dict) else None
        if not isinstance(kind, str) or not isinstance(inner := data.get(kind), dict):
            return data
        return {key: value for key, value in (data | inner).items() if key != kind and value is not None} | {
            "type": kind
        }


class InputFormat(Typed):
    type: Literal["text", "grammar"] = "text"
    syntax: Literal["lark", "regex"] = "lark"
    definition: str = ""


class Reference(Typed):
    name: str = ""
    namespace: str = ""

    @model_validator(mode="after")
    def _has_a_name(self) -> "Reference":
        if self.type in _RUN_BY_CLIENT and not self.name:
            raise ValueError(f"a {self.type} needs a name")
        return self

    @property
    def shown_name(self) -> str:
        return f"{self.namespace.removesuffix('__')}__{self.name}" if self.namespace else self.name


class OpenAiTool(Reference):
    description: str = ""
    parameters: dict[str, Any] | None = None
    format: InputFormat = InputFormat()
    tools: list["OpenAiTool"] = []


class AllowedTools(Typed):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"] = "auto"
    tools: list[Reference] = Field(min_length=1)


class PastCall(Reference):
    id: str = ""
    arguments: str | dict[str, Any] = ""
    input: str | None = None

    def call(self, id: str) -> Call:
        arguments = self.arguments if self.input is None else {"input": self.input}
        return Call(id, self.shown_name, arguments if isinstance(arguments, str) else dump(arguments))


class Toolbox(NamedTuple):
    tools: Tools | None
    sent: dict[str, OpenAiTool]  # by the name that the model sees
    ignored: list[str]


class ToolFields(Part):
    tools: list[OpenAiTool] = []
    tool_choice: Mode | Literal["any"] | AllowedTools | Reference = "auto"
    parallel_tool_calls: bool = True

    @cached_property
    def toolbox(self) -> Toolbox:
        choice = "required" if self.tool_choice == "any" else self.tool_choice
        return _toolbox(self.tools, choice, parallel=self.parallel_tool_calls)


def _toolbox(given: Sequence[OpenAiTool], choice: Mode | AllowedTools | Reference, *, parallel: bool) -> Toolbox:
    offered, ignored = [], []
    for place, tool in enumerate(given):
        if tool.type == "namespace":
            inner = (each for each in tool.tools if each.type in _RUN_BY_CLIENT)
            offered += [each.model_copy(update={"namespace": tool.name}) for each in inner]
        elif tool.type in _RUN_BY_CLIENT:
            offered.append(tool)
        else:
            ignored.append(f"tools[{place}] ({tool.type:.64})")
    if isinstance(choice, Reference) and choice.type not in _RUN_BY_CLIENT:
        raise RequestError(f"tool_choice demands {choice.type}, which this server can't run", "tool_choice")
    mode = choice if isinstance(choice, str) else choice.mode if isinstance(choice, AllowedTools) else "required"
    shown = [_function(each) for each in offered]
    tools = read_tools(
        shown, mode, _name_of(choice, offered) if isinstance(choice, Reference) else None, parallel=parallel
    )
    if tools and isinstance(choice, AllowedTools):
        tools = _only(tools, choice, offered)
    return Toolbox(tools, {each.shown_name: each for each in offered}, ignored)


def custom_input(arguments: str) -> str:
    """A custom tool's input, as far as its arguments have been written."""
    text: str = pydantic_core.from_json(arguments or "{}", allow_partial="trailing-strings").get("input", "")
    return text


def custom_input_added(arguments: str, last: str) -> str:
    """What the `last` text of the arguments added to the input."""
    return custom_input(arguments)[len(custom_input(arguments.removesuffix(last))) :]


def _name_of(wanted: Reference, offered: Sequence[OpenAiTool]) -> str:
    """A tool choice may leave out the namespace."""
    names = [each.shown_name for each in offered if each.name == wanted.name]
    return names[0] if len(names) == 1 and not wanted.namespace else wanted.shown_name


def _only(tools: Tools, allowed: AllowedTools, offered: Sequence[OpenAiTool]) -> Tools:
    spaces = {each.name for each in allowed.tools if each.type == "namespace"}
    names = [_name_of(each, offered) for each in allowed.tools if each.type in _RUN_BY_CLIENT]
    for name in set(names) - set(tools.callable):
        raise RequestError(f"tool_choice names {name!r}, and the tools are: {', '.join(tools.callable)}", "tool_choice")
    names += [each.shown_name for each in offered if each.namespace in spaces]
    if tools.required and not names:
        raise RequestError("tool_choice demands a call, and allows no tool that this server can offer", "tool_choice")
    return replace(tools, callable=tuple(dict.fromkeys(names)))


def _function(tool: OpenAiTool) -> Tool:
    if tool.type == "function":
        return Tool(tool.shown_name, tool.description, tool.parameters)
    text, format = {"type": "string"}, tool.format
    if format.type == "grammar" and format.syntax == "regex":
        text["pattern"] = f"^(?:{format.definition})$"
    elif format.type == "grammar":
        text["description"] = f"A text in this Lark grammar:\n{format.definition}"
        try:
            text["pattern"] = f"^{lark_to_regex(format.definition)}$"
        except GrammarError as error:
            note(f"tool {tool.name}: its grammar is shown to the model but not enforced, since {error}")
    parameters = {"type": "object", "properties": {"input": text}, "required": ["input"], "additionalProperties": False}
    return Tool(tool.shown_name, tool.description, parameters)
