"""The syntax of a model's tool calls: its template's own if that has JSON arguments, and otherwise `OURS`."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from thinkstrict.prompt.families import Family
from thinkstrict.prompt.template import QUESTION, Template


@dataclass(frozen=True)
class CallFormat:
    """The text around calls: first, name, middle, arguments, (join, name, middle, arguments)*, tail.

    In `<tool_call>{"name": "f", "arguments": {}}</tool_call>`, `first` is `<tool_call>{"name": "`, `middle` is `",
    "arguments": ` and `tail` is `}</tool_call>`.
    """

    first: str
    middle: str
    join: str | None  # None if the template allows only one call in a turn
    tail: str

    @property
    def trigger(self) -> str:
        """The text that commits the model to a call, such as `<tool_call>`."""
        tag = re.match(r"<[^<>]+>|\[\w+\]", self.first)
        return tag[0] if tag else self.first

    def write(self, calls: list[tuple[str, str]]) -> str:
        return self.first + (self.join or "").join(name + self.middle + text for name, text in calls) + self.tail


OURS = CallFormat(
    '<tool_call>\n{"name": "', '", "arguments": ', '}\n</tool_call>\n<tool_call>\n{"name": "', "}\n</tool_call>"
)


def call_id(number: int) -> str:
    """Nine letters and digits, which Mistral's templates insist on."""
    return f"call{number:05d}"


_PARAMETERS = {"type": "object", "properties": {"k": {"type": "integer", "description": "K"}}, "required": ["k"]}
_TOOLS = [{"type": "function", "function": {"name": "NAME", "description": "D", "parameters": _PARAMETERS}}]
_ARGUMENTS = r'\{\s*"k": ?7\s*\}'


def _calling(count: int) -> dict[str, Any]:
    function = {"name": "NAME", "arguments": {"k": 7}}
    calls = [{"id": call_id(number), "type": "function", "function": function} for number in range(count)]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def teaches_ours(template: Template) -> bool:
    """Whether the template lists the tools and asks for calls in our format, even if it can't render past calls."""
    prompt = template.probe([QUESTION], tools=_TOOLS)
    return all(text in prompt for text in ("NAME", OURS.first.removesuffix('"'), '"arguments"'))


def find_call_format(template: Template, family: Family | None, ends: Set[str]) -> CallFormat | None:
    """Infers the format by rendering a sample call. None unless the template renders tools, JSON calls and results."""

    def after_question(*replies: dict[str, Any], prompt: bool = False) -> str:
        rendered = template.probe([QUESTION, *replies], tools=_TOOLS, add_generation_prompt=prompt)
        return rendered.rpartition("QUESTION")[2]

    result = {"role": "tool", "content": "RESULT", "tool_call_id": call_id(0), "name": "NAME"}
    if "NAME" not in template.probe([QUESTION], tools=_TOOLS) or "RESULT" not in after_question(_calling(1), result):
        return None
    header = after_question(prompt=True)
    header = (family.before_thought(header) if family else header).rstrip()
    one = re.fullmatch(rf"{re.escape(header)}(.*?)NAME(.*?){_ARGUMENTS}(.*)", after_question(_calling(1)), re.DOTALL)
    if not one:
        return None
    first, middle, tail = one.groups()
    if family:
        first = first.rpartition(family.close)[2]
    first = first.lstrip("\n" if family and family.answer_open else None)

    turn_end = re.match(
        r"\s*(<[^>]*>|\S*)", after_question({"role": "assistant", "content": "TEXT"}).rpartition("TEXT")[2]
    )
    stops = {*ends, turn_end[1] if turn_end else ""} - {""}
    if not first or "NAME" in middle + tail or any(stop in first + middle for stop in stops):
        return None
    tail = tail[: min((tail.find(stop) for stop in stops if stop in tail), default=len(tail))].rstrip()
    two = re.search(rf"{_ARGUMENTS}(.*?)NAME", after_question(_calling(2)), re.DOTALL)
    return CallFormat(first, middle, two[1] if two and not any(stop in two[1] for stop in stops) else None, tail)
