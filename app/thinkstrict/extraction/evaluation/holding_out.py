"""Marks the results whose input was kept out of their examples, which `batch` and `extract` don't see to."""

from dataclasses import replace
from typing import Any

from thinkstrict.extraction.result import Result


def held_out(result: Result[Any]) -> Result[Any]:
    return replace(result, report={**result.report, "held_out": True}) if result.report else result


def is_held_out(result: Result[Any]) -> bool:
    return not result.report or bool(result.report.get("held_out"))
