"""What is reported of each field of an answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """Where a source says a value: `text` is its characters from `start` to `end`."""

    place: int | str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Field:
    """The verdict on one scalar of the answer, or on a declared key that was left out."""

    pointer: str
    confidence: float
    evidence: Evidence | None = None
    wanted: str | None = None  # what the model would have written, if it was overruled
    signals: tuple[float, ...] = ()  # what the confidence was computed from, for fitting its weights
    probabilities: dict[str, float] | None = None  # of each option of an enum, a choice or a boolean, its own first
    is_borrowed: bool = False  # an example in the prompt has this value, and no source does
