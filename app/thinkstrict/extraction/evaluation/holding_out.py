"""Marks a stored reply with how its examples were chosen, which its task does not say."""

from dataclasses import replace
from typing import Any

from thinkstrict.extraction.result import Result

HELD_OUT = "held_out"  # its own label was kept from it
SELF_TAUGHT = "self_taught"  # they were the run's own corrections, as those then stood


def marked(result: Result[Any], mark: str) -> Result[Any]:
    return replace(result, report={**result.report, mark: True}) if result.report else result


def is_held_out(result: Result[Any]) -> bool:
    return not result.report or bool(result.report.get(HELD_OUT))


def is_self_taught(result: Result[Any]) -> bool:
    return bool(result.report and result.report.get(SELF_TAUGHT))
