"""Splits a prefill (the given start of the assistant's reply) into thought and answer, and appends it to the prompt.

A prefill never goes through the template, which may trim it, drop its thought or close it.
"""

from dataclasses import dataclass

from thinkstrict.engine.protocol.job import Segment
from thinkstrict.prompt.families import FAMILIES, Family


@dataclass(frozen=True)
class Prefill:
    thought: str | None = None
    closed: bool = False
    answer: str = ""


def read_prefill(text: str, thought: str, family: Family | None) -> Prefill:
    if thought:
        return Prefill(thought, closed=bool(text), answer=text)
    for tags in (family, FAMILIES["think"]) if family else ():
        if text.lstrip().startswith(tags.open.strip()):
            inside = text.lstrip().removeprefix(tags.open.strip()).lstrip("\n")
            thought, closed, answer = inside.partition(tags.close)
            answer = answer.lstrip("\n").removeprefix(tags.bridge.strip()).removeprefix(tags.answer_open)
            return Prefill(thought.rstrip("\n") if closed else thought, bool(closed), answer)
    return Prefill(answer=text.removeprefix(family.answer_open) if family else text)


def open_thought(prompt: str, family: Family) -> list[Segment]:
    """The prompt, ending in an open thought. SmolLM3 thinks only if the newline is a token of its own."""
    if not family.ends_open(prompt):
        return [Segment(family.before_thought(prompt) + family.open), Segment(family.space, markup=False)]
    return [Segment(prompt)]


def close_thought(thought: str, family: Family, answer_open: str) -> list[Segment]:
    lead = "" if thought.endswith("\n") else family.space
    return [Segment(thought + lead, markup=False), Segment(family.close + family.bridge + answer_open)]


def skip_thought(prompt: str, family: Family, answer_open: str, *, switched: bool) -> list[Segment]:
    """The prompt, ending where the answer starts. `switched` says that the template has a way to turn thinking off."""
    if family.answer_open and prompt.endswith(family.answer_open):
        return [Segment(prompt.removesuffix(family.answer_open) + answer_open)]
    if family.ends_closed(prompt):
        return [Segment(prompt + (family.bridge if prompt.endswith(family.close) else "") + answer_open)]
    if family.ends_open(prompt) or (family.empty_thought and not switched):
        return [*open_thought(prompt, family), *close_thought("", family, answer_open)]
    return [Segment(prompt + answer_open)]
