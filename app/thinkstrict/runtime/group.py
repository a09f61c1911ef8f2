"""`AskGroup`, the runtime's input for one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from thinkstrict.prompt.ask import Ask

#: Where the thought goes in the reply: in its own field, in tags before the answer, or nowhere.
Placement = Literal["apart", "inline", "hidden"]


@dataclass(frozen=True)
class AskGroup:
    """One `Ask` for each choice of a reply, and how that reply is laid out."""

    asks: tuple[Ask, ...]
    copies: int  # choices for each prompt: OpenAI's `n`
    model: str | None
    placement: Placement
    echo: bool
    ignored: tuple[str, ...]  # the request's fields that have no effect
    spellings: Mapping[str, Sequence[str]]  # for reporting ignored fields: {"budget": ["thinking.budget_tokens"]}
    notes: tuple[str, ...] = ()  # on how the request was read
    in_turns: bool = False  # only a few asks are in the queue at a time, so that other requests get in between
