"""The events of a job, in order: `Accepted`, then text, then `Done`. `Failed` may end it at any point."""

from dataclasses import dataclass
from typing import Literal

from thinkstrict.trust.fields import Field

ThoughtEnd = Literal["model", "end_of_text", "budget", "request", "settled", "loop"]
Cause = Literal["request", "context", "prefill", "grammar", "residual", "worker", "internal"]


@dataclass(frozen=True)
class Accepted:
    """The job is valid: its prompt fits the context, and its grammar loads and can continue the prefill."""

    prompt_tokens: int


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Logprob:
    piece: bytes
    logprob: float  # NaN if it has none, as for the first token of a prompt
    alternatives: tuple["Logprob", ...] = ()


@dataclass(frozen=True)
class Echo:
    """The prompt's tokens. It comes before any text, if the job has `echo`."""

    tokens: tuple[Logprob, ...]


@dataclass(frozen=True)
class Answer:
    text: str
    logprobs: tuple[Logprob, ...] = ()


@dataclass(frozen=True)
class Trial:
    """What the answer would be if the thought ended now."""

    text: str
    confidence: float


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    cached_tokens: int
    thought_tokens: int
    answer_tokens: int
    prompt_seconds: float
    reply_seconds: float
    passes: int = 0  # forward passes, counted from the one that finished the prompt
    drafted_tokens: int = 0
    kept_tokens: int = 0  # drafted tokens that were accepted
    trials: int = 0
    settled_thoughts: int = 0


@dataclass(frozen=True)
class Done:
    finish_reason: Literal["stop", "length"]
    usage: Usage
    thought_ended_by: ThoughtEnd | None = None
    stop: str | None = None  # the stop string that ended the answer
    notes: tuple[str, ...] = ()
    overruled: tuple[str, ...] = ()  # JSON pointers to values where the grammar refused the model's first choice
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True)
class Failed:
    cause: Cause
    message: str
    overflow: tuple[int, int] | None = None  # for a prompt that is too long: its tokens, and the most that fit


Event = Accepted | Echo | Thought | Trial | Answer | Done | Failed


class JobError(Exception):
    """Ends one job with a `Failed` event. Other jobs are not affected."""

    def __init__(self, cause: Cause, message: str, overflow: tuple[int, int] | None = None) -> None:
        super().__init__(message)
        self.event = Failed(cause, message, overflow)
