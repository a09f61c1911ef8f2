"""The `thinkstrict` object of a reply. The Python client imports this module, so it imports only typing."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses the one in `typing`

#: A field with less confidence than this is worth checking.
DOUBTFUL = 0.75


class ResidualKeyword(TypedDict):
    """A schema keyword that the grammar alone does not enforce, such as `uniqueItems`, and where it is."""

    pointer: str
    keyword: str


class EvidenceReport(TypedDict):
    """Where the request says a value: `text` is that message's characters from `start` to `end`."""

    message: int | str  # its index in the request's list, or the name of the field that held it
    start: int
    end: int
    text: str
    file: NotRequired[str]  # the name of an attached document. The offsets are then in its own text
    page: NotRequired[int]  # from 1
    box: NotRequired[list[float]]  # left, top, right and bottom, as shares of the upright page


class FieldReport(TypedDict):
    """One scalar of the answer, or a declared key that was left out."""

    confidence: float  # an estimate of the chance that it is right
    evidence: EvidenceReport | None
    wanted: NotRequired[str]  # what the model would have written, if it was overruled
    probabilities: NotRequired[dict[str, float]]  # of each option of an enum, a choice or a boolean


class ChoiceReport(TypedDict, total=False):
    fields: dict[str, FieldReport]  # by JSON pointer, if the request has `confidence`


class Report(ChoiceReport):
    """How the answer was constrained, and what in the request had no effect."""

    constraint: Literal["json_schema", "json_object", "regex", "choice", "grammar", "structural_tag", "tools"] | None
    valid: bool | None  # None without a constraint
    thought_ended_by: Literal["model", "end_of_text", "budget", "request", "settled", "loop"] | None
    residual: list[ResidualKeyword]
    overruled: list[str]  # JSON pointers to the values where the grammar refused the model's first choice
    ignored: list[str]  # the request's fields that had no effect
    notes: list[str]
