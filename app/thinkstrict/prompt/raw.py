"""Finds where the assistant's reply begins in a prompt that the client has rendered itself."""

from collections.abc import Set

from thinkstrict.prompt.families import Family
from thinkstrict.prompt.prefill import Prefill, read_prefill
from thinkstrict.prompt.template import QUESTION


def reply_header(prompt: str, ends: Set[str]) -> str:
    """The text that starts the assistant's turn, such as `<|im_start|>assistant`. `prompt` is `QUESTION`, rendered."""
    tail = prompt.rpartition(QUESTION["content"])[2]
    return tail[max((tail.find(end) + len(end) for end in ends if end in tail), default=0) :].lstrip()


def split_raw(raw: str, header: str, family: Family | None, ends: Set[str]) -> tuple[str, Prefill | None]:
    """Splits a raw prompt where the reply starts. The prefill is None if the text does not end in an open chat turn."""
    start = raw.rfind(header) + len(header) if header and header in raw else -1
    if start < 0 or _leaves_turn(raw[start:], family, ends):
        start = raw.rfind(family.open.strip()) if family else -1
    if start < 0 or _leaves_turn(raw[start:], family, ends):
        return raw, None
    prefill = read_prefill(raw[start:], "", family)
    if family and prefill.thought is None and (opened := raw.rfind(family.open.strip(), start)) >= 0:
        return raw[:opened], read_prefill(raw[opened:], "", family)
    return raw[:start], prefill


def _leaves_turn(text: str, family: Family | None, ends: Set[str]) -> bool:
    return any(end in text for end in ends if not family or end != family.close)
