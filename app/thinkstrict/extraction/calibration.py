"""A calibration: how one task's confidences are rescaled, and from which a value needs no check. A stored format."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from thinkstrict.errors import ArgumentError
from thinkstrict.extraction.result import Result
from thinkstrict.extraction.storage import replacing
from thinkstrict.extraction.task import Task
from thinkstrict.replies import DOUBTFUL, Field

VERSION = 1
_OF_THE_TASK = ("kind", "prompt", "schema", "options", "model", "fingerprint")
_FREE = ("seed", "max_tokens")  # options that leave a finished answer as likely to be right
_EDGE = 1e-6


@dataclass(frozen=True)
class Calibration:
    task: Task
    slope: float  # from a confidence's log odds to the calibrated one's
    intercept: float
    precision: float | None = None  # that was asked for
    threshold: float | None = None  # uncalibrated. If there is a precision and no threshold, no value passes
    name: str = ""  # of its file

    @classmethod
    def read(cls, path: str | Path) -> "Calibration":
        try:
            stored = json.loads(Path(path).expanduser().read_bytes())
            if stored["format"] == "thinkstrict calibration" and stored["version"] != VERSION:
                raise _refusal(f"{path} is version {stored['version']} of its format, from a later thinkstrict")
            task = Task(**{name: stored["task"][name] for name in _OF_THE_TASK})
            slope, intercept = float(stored["slope"]), float(stored["intercept"])
            limits = [None if stored[name] is None else float(stored[name]) for name in ("precision", "threshold")]
            if not (0 < slope < 30 and abs(intercept) < 100 and all(0 <= (each or 0) <= 1 for each in limits)):
                raise ValueError
            return cls(replace(task, options=dict(task.options)), slope, intercept, limits[0], limits[1], str(path))
        except ArgumentError:
            raise
        except OSError as error:
            raise _refusal(f"{path} can't be read: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise _refusal(f"{path} is not what evaluate --save writes, or is damaged") from None

    def write(self, path: Path, basis: Mapping[str, Any]) -> None:
        """`basis` tells a reader what it was found from."""
        stored = {"format": "thinkstrict calibration", "version": VERSION}
        stored |= {name: getattr(self, name) for name in ("slope", "intercept", "precision", "threshold")}
        stored |= {"basis": basis, "task": {name: getattr(self.task, name) for name in _OF_THE_TASK}}
        with replacing(path) as draft:
            draft.write_text(json.dumps(stored, indent=2) + "\n", "utf-8")

    def refuse_other(self, task: Task) -> None:
        if changes := _essence(task).changes(_essence(self.task)):
            advice = "Use its settings, or make another with evaluate --save"
            raise _refusal(f"{self.name} is for another task, in which {'; '.join(changes)}. {advice}")

    @property
    def least(self) -> float:
        """The least calibrated confidence that needs no check."""
        return DOUBTFUL if self.precision is None else 1.0 if self.threshold is None else self.rescaled(self.threshold)

    def rescaled(self, confidence: float) -> float:
        return min(1 / (1 + math.exp(-self.slope * log_odds(confidence) - self.intercept)), math.nextafter(1, 0))

    def applied(self, field: Field) -> Field:
        own = uncalibrated(field)
        return replace(field, confidence=self.rescaled(own), uncalibrated=own, threshold=self.least)


def calibrated(result: Result[Any], calibration: Calibration | None) -> Result[Any]:
    """With this calibration in place of any that it has. It is the same object if nothing changes."""
    if not calibration and all(each.uncalibrated is None for each in result.fields.values()):
        return result
    change = calibration.applied if calibration else _without_calibration
    fields = {pointer: change(each) for pointer, each in result.fields.items()}
    return result if fields == result.fields else replace(result, fields=fields)


def uncalibrated(field: Field) -> float:
    return field.confidence if field.uncalibrated is None else field.uncalibrated


def log_odds(confidence: float) -> float:
    return math.log((confidence + _EDGE) / (1 - confidence + _EDGE))


def _without_calibration(field: Field) -> Field:
    return replace(field, confidence=uncalibrated(field), uncalibrated=None, threshold=None)


def _essence(task: Task) -> Task:
    """A class and its JSON schema are one task."""
    options = {name: value for name, value in task.options.items() if name not in _FREE}
    return replace(task, options=options, class_schema=None)


def _refusal(cause: str) -> ArgumentError:
    return ArgumentError(f"calibration: {cause}", "calibration")
