"""Checks a request's tools, whichever dialect spelled them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Tool, Tools
from thinkstrict.server.fields.sloppy import note, plain_schema

Mode = Literal["auto", "required", "none"]


def read_tools(tools: Sequence[Tool], mode: Mode, named: str | None, *, parallel: bool) -> Tools | None:
    """`named` is the tool that `tool_choice` names, if any. It must be called exactly once."""
    tools = _distinct([replace(each, parameters=plain_schema(each.parameters, f"tool {each.name}")) for each in tools])
    names = [tool.name for tool in tools]
    for place, name in enumerate(names):
        if not re.fullmatch(r"[\w.:/-]{1,128}", name):
            raise RequestError(
                f"tools[{place}]: a name is 1 to 128 letters, digits and _ . : / -, not {name!r}", "tools"
            )
        if name in names[:place]:
            raise RequestError(f"tools[{place}]: two tools are named {name}", "tools")
    if named is not None and named not in names:
        raise RequestError(
            f"tool_choice names {named!r}, and the tools are: {', '.join(names) or 'none'}", "tool_choice"
        )
    if mode == "required" and not tools:
        raise RequestError("tool_choice demands a call, and there are no tools", "tool_choice")
    if named is not None:
        return Tools(tuple(tools), (named,), required=True, parallel=False)
    return Tools(tuple(tools), () if mode == "none" else tuple(names), mode == "required", parallel) if tools else None


def _distinct(tools: list[Tool]) -> list[Tool]:
    first: dict[str, Tool] = {}
    distinct = [tool for tool in tools if first.setdefault(tool.name, tool) is tool or first[tool.name] != tool]
    if len(distinct) < len(tools):
        note("a tool is listed twice, and was offered once")
    return distinct
