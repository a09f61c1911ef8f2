"""The `thinkstrict` object of a reply. The Python client imports this module, so it imports only typing."""

from typing import Literal

from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses the one in `typing`


class ResidualKeyword(TypedDict):
    """A schema keyword that the grammar alone does not enforce, such as `uniqueItems`, and where it is."""

    pointer: str
    keyword: str


class Report(TypedDict):
    """How the answer was constrained, and what in the request had no effect."""

    constraint: Literal["json_schema", "json_object", "regex", "choice", "grammar", "structural_tag", "tools"] | None
    valid: bool | None  # None without a constraint
    thought_ended_by: Literal["model", "end_of_text", "budget", "request"] | None
    residual: list[ResidualKeyword]
    overruled: list[str]  # JSON pointers to the values where the grammar refused the model's first choice
    ignored: list[str]  # the request's fields that had no effect
    notes: list[str]
