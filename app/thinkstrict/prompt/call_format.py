"""How a model writes tool calls: as its template does where that is JSON, and else in a format of ours."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from thinkstrict.prompt.families import Family
from thinkstrict.prompt.template import QUESTION, Template


@dataclass(frozen=True)
class CallFormat:
    """Calls read: first, name, middle, arguments, then (join, name, middle, arguments) for each more, then tail."""

    first: str
    middle: str
    join: str | None  # None where the template has room for one call only
    tail: str

    @property
    def trigger(self) -> str:
        """The text after which nothing but a call may follow."""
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
    """Whether the template shows tools and asks for our format, though it drops calls from the history."""
    prompt = template.probe([QUESTION], tools=_TOOLS)
    return all(text in prompt for text in ("NAME", OURS.first.removesuffix('"'), '"arguments"'))


def find_call_format(template: Template, family: Family | None, ends: Set[str]) -> CallFormat | None:
    """Reads the format off a rendered call. None unless tools, JSON arguments and results all reach the model."""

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
