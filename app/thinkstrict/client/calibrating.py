"""Reads the option `calibration`, and holds a single question to the task that the calibration was made for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pydantic_core

from thinkstrict.errors import ArgumentError
from thinkstrict.extraction.calibration import Calibration
from thinkstrict.extraction.rows.template import template_of
from thinkstrict.options import deciding
from thinkstrict.replies import OfferedModel

_OF_THE_INPUT = ("files", "per", "passages")  # how a document reaches the model, which differs between ask and extract


def take_calibration(options: dict[str, Any]) -> Calibration | None:
    """Takes it out of the options, in which it turns `confidence` on."""
    if (path := options.pop("calibration", None)) is None:
        return None
    if not options.setdefault("confidence", True):
        raise ArgumentError("calibration rescales the confidence, and that is turned off", "calibration")
    return Calibration.read(path)


def check_settings(calibration: Calibration, schema: Any, shaping: Mapping[str, Any]) -> None:
    own = calibration.task
    options = pydantic_core.to_jsonable_python(deciding(shaping))
    if own.kind == "extract":
        options = {name: each for name, each in options.items() if name not in _OF_THE_INPUT}
        options |= {name: each for name, each in own.options.items() if name in _OF_THE_INPUT}
    calibration.refuse_other(replace(own, schema=pydantic_core.to_jsonable_python(schema), options=options))


def check_prompt(calibration: Calibration, messages: Iterable[str]) -> None:
    """One of the messages must be the calibration's prompt, with anything in place of its fields."""
    template = template_of(calibration.task.kind, calibration.task.prompt)
    pieces = [each.strip() for each in template.fill(dict.fromkeys(template.fields, "\0")).split("\0")]
    if not any(_has_in_order(each.strip(), pieces) for each in messages):
        calibration.refuse_other(replace(calibration.task, prompt=f"not {template.text}"))


def check_model(calibration: Calibration, model: OfferedModel) -> None:
    calibration.refuse_other(replace(calibration.task, model=model.name, fingerprint=model.fingerprint))


def _has_in_order(text: str, pieces: list[str]) -> bool:
    if not (text.startswith(pieces[0]) and text.endswith(pieces[-1])):
        return False
    for piece in pieces:
        if piece not in text:
            return False
        text = text[text.index(piece) + len(piece) :]
    return True
