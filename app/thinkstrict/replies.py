"""What a model's methods return. The client and `extraction` both use these types, so they live below both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Literal, TypeVar

from thinkstrict.errors import Error
from thinkstrict.runtime.report import DOUBTFUL as DOUBTFUL
from thinkstrict.runtime.report import Report as Report

Value = TypeVar("Value", covariant=True)
Prompt = str | Sequence[Mapping[str, Any]]
# An option's confidence is the model's own probability, which runs high. By the weights for other values,
# a confidence of `DOUBTFUL` takes a probability of 0.88 with evidence, and 0.98 without.
_DOUBTFUL_OPTION = 0.95


def known(kind: Any, members: Mapping[str, Any]) -> dict[str, Any]:
    """The members that this dataclass has. A later server may send more."""
    return {each.name: members[each.name] for each in fields(kind) if each.name in members}


@dataclass(frozen=True)
class Call:
    """A call of a tool. `arguments` is valid for the tool's parameters, unless the reply was cut short."""

    id: str
    name: str
    arguments: dict[str, Any]
    text: str = field(repr=False)  # the arguments as JSON


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    cached_tokens: int = 0  # of the prompt's, those that came from the KV cache
    thought_tokens: int = 0
    answer_tokens: int = 0
    tokens_per_second: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """Where the prompt says a value: `text` is the characters of that message or file from `start` to `end`."""

    message: int | str | None  # its index in the prompt's list, 0 if the prompt is one text, or "system"
    start: int
    end: int
    text: str
    file: str | None = None  # in place of `message`: one of `files`, as it was given
    page: int | None = None  # of a PDF or a scan, from 1
    box: tuple[float, float, float, float] | None = None  # left, top, right and bottom, as shares of the upright page


@dataclass(frozen=True)
class Field:
    """One scalar of the answer, or a declared key that was left out."""

    confidence: float  # an estimate of the chance that it is right
    evidence: Evidence | None = None
    wanted: str | None = None  # what the model would have written, if it was overruled
    probabilities: Mapping[str, float] | None = None  # of each option of an enum, a choice or a boolean
    uncalibrated: float | None = None  # with a calibration: the confidence without it
    threshold: float | None = None  # with a calibration: the least confidence that needs no check

    @property
    def is_doubtful(self) -> bool:
        usual = _DOUBTFUL_OPTION if self.probabilities else DOUBTFUL
        return self.confidence < (usual if self.threshold is None else self.threshold)

    @property
    def runner_up(self) -> tuple[str, float] | None:
        """The likeliest option that was not written, with its probability. The one that was comes first."""
        others = list((self.probabilities or {}).items())[1:]
        return others[0] if others else None

    @classmethod
    def from_json(cls, members: Mapping[str, Any]) -> "Field":
        found = members.get("evidence")
        box = {"box": tuple(found["box"])} if found and found.get("box") else {}
        evidence = Evidence(**known(Evidence, {"message": None, **found, **box})) if found else None
        return cls(**known(cls, {**members, "evidence": evidence}))

    def to_json(self) -> dict[str, Any]:
        """As in a reply's report."""
        evidence = self.evidence and {key: each for key, each in vars(self.evidence).items() if each is not None}
        return {key: each for key, each in vars(self).items() if each is not None} | {"evidence": evidence}


@dataclass(frozen=True)
class Reply(Generic[Value]):
    """`value` is the parsed answer, or the text if there is no schema. It is None if a tool was called instead."""

    value: Value
    thought: str
    text: str  # the whole answer, a prefill included
    calls: tuple[Call, ...] = ()
    notes: tuple[str, ...] = ()
    overruled: tuple[str, ...] = ()  # JSON pointers to the values where the model wanted something else
    usage: Usage = Usage()
    finish_reason: Literal["stop", "length", "tool_calls"] | None = None  # None if the request failed
    model: str = ""
    report: Report | None = field(default=None, repr=False)  # the HTTP API's `thinkstrict` object
    fields: Mapping[str, Field] = field(default_factory=dict)  # by JSON pointer, with `confidence=True`

    @property
    def message(self) -> dict[str, Any]:
        """This reply as an OpenAI message, to append to the conversation."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}
            for call in self.calls
        ]
        optional = {"reasoning_content": self.thought, "tool_calls": calls}
        return {"role": "assistant", "content": self.text} | {key: item for key, item in optional.items() if item}


@dataclass(frozen=True)
class Trial:
    """While a thought settles: what the answer would be if the thought ended now."""

    text: str
    confidence: float


@dataclass(frozen=True)
class Part(Generic[Value]):
    """The text that is new in a stream. The last part has no text, and has the whole `reply`."""

    thought: str = ""
    text: str = ""
    reply: Reply[Value] | None = None
    trial: Trial | None = None


@dataclass(frozen=True)
class OfferedModel:
    name: str
    thinks: bool | None  # None until it has been loaded
    fingerprint: str | None = None  # of its weights, whatever they are named
    sees: bool = False  # it takes images


class AnswerError(Error):
    """The model ran, but its answer was cut short or refused. `reply` has what it wrote, and no `value`."""

    def __init__(self, message: str, reply: Reply[None]) -> None:
        super().__init__(message)
        self.reply = reply

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.reply)


class RefusedError(AnswerError):
    """The answer is whole and fits its schema, but a validator of the class does not take it."""
