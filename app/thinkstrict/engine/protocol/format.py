"""What kind of text an answer is, which decides where it may end and which stretches of it are JSON."""

from dataclasses import dataclass
from typing import Literal

#: prose: a reply in words, which may not be blank and needs no leading space.
#: json, choice, regex: one value. It has the pointer "", and is checked for being overruled.
#: text: a continuation of raw text, or a user's own language (GBNF or a structural tag). It is left as it is written.
AnswerKind = Literal["prose", "json", "choice", "regex", "text"]


@dataclass(frozen=True)
class Calls:
    """The answer may hold tool calls or structural tags. The grammar says where their JSON values are."""

    markup: str  # their fixed text, such as <tool_call>, whose special tokens the answer may use
    triggers: tuple[str, ...] = ()  # texts that start one in the middle of free text


@dataclass(frozen=True)
class AnswerFormat:
    kind: AnswerKind = "prose"  # of what is not a call
    calls: Calls | None = None
    open: str = ""  # a tag that the model writes before an answer and not before a call, such as gpt-oss's `final`
    close: str = ""  # the tag that ends the answer, such as </answer>

    @property
    def json_at(self) -> int | None:
        """The offset in bytes at which a JSON value is the answer itself, and not a call's arguments."""
        return len(self.open.encode()) if self.kind == "json" else 0 if self.kind == "text" else None
