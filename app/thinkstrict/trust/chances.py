"""Keeps the model's probabilities at each step of an answer, and sums them into the chances of each value."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from grammars.cursor import WHITESPACE, JsonCursor, below, string_value
from thinkstrict.trust.gist import gist
from thinkstrict.trust.spellings import may_become
from thinkstrict.trust.values import Value, is_blank, scalar_of

END = b"\n"  # stands for the end of the answer


class Step(NamedTuple):
    offset: int  # in the answer's text
    pieces: list[bytes]  # the chosen token's, and then the likeliest others that the grammar allowed
    chances: list[float]


class Chances(NamedTuple):
    value: float = 1.0  # of this value in any spelling, given that there is one
    absence: float = 0.0  # of null, a blank string or no such member


class Distribution(NamedTuple):
    """Over the options of an enum, a choice or a boolean."""

    probabilities: dict[str, float]  # the chosen option's, and then the others from the likeliest down
    chosen: str


class Trace:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    def forget_from(self, offset: int) -> None:
        del self.steps[bisect_left(self.steps, (offset,)) :]

    def chance_before(self, offset: int) -> float:
        """Of all that was chosen before this offset, such as a tool's name."""
        return math.prod(step.chances[0] for step in self.steps[: bisect_left(self.steps, (offset,))])

    def chances(self, text: bytes, roots: list[Value], *, is_json: bool) -> dict[str, Chances]:
        """For each scalar and each key that was left out. `text` is the answer as the model wrote it."""
        found = {}
        for value in (each for root in roots for each in root.walk()):
            if value.members is None:
                found[value.pointer] = self.of_scalar(text, value, is_json=is_json or bool(value.pointer))
            for key in value.left_out:
                found[below(value.pointer, key)] = Chances(absence=self._of_skipping(text, value, key))
        return found

    def _options(self, text: bytes, start: int, end: int) -> Iterator[list[tuple[bytes, float]]]:
        """For each step that could have changed `text[start:end]`: its options as text from `start`, chosen first."""
        first = max(0, min(bisect_left(self.steps, (start + 1,)) - 1, bisect_left(self.steps, (start,))))
        for step in self.steps[first : bisect_left(self.steps, (end + 1,))]:
            written, shared = text[start : step.offset], text[step.offset : start]
            options = [
                (written + piece[len(shared) :], chance)
                for piece, chance in zip(step.pieces, step.chances, strict=True)
                if piece.startswith(shared)
            ]
            if options and step.pieces[0].startswith(shared):
                yield options

    def of_scalar(self, text: bytes, value: Value, *, is_json: bool) -> Chances:
        start = len(text[: value.start].rstrip(WHITESPACE)) if value.pointer else value.start
        presence, chance = 1.0, 1.0
        for options in self._options(text, start, value.end):
            verdicts = [_verdict(each, value, is_json) for each, _ in options]
            verdicts[0] = "absent" if verdicts[0] == "absent" else "same"
            total = sum(each for _, each in options) or 1.0
            same, absent = (
                sum(each for (_, each), verdict in zip(options, verdicts, strict=True) if verdict == kind) / total
                for kind in ("same", "absent")
            )
            if value.is_absent:
                chance *= same + absent
            else:
                presence *= 1 - absent
                chance *= same / (1 - absent) if absent < 1 else 0.0
        if value.is_absent:
            return Chances(absence=chance)
        for options in self._options(text, value.lead, value.lead) if value.optional else ():
            presence *= 1 - sum(each for option, each in options[1:] if option.lstrip()[:1] in (b"]", b"}"))
        return Chances(min(chance, 1.0), 1 - presence)

    def _of_skipping(self, text: bytes, holder: Value, key: str) -> float:
        """The chance that no gap between members would have begun this key."""
        members, name, chance = holder.members or [], key.encode(), 1.0
        gaps = [(each.lead, each.start) for each in members]
        for start, end in [*gaps, (members[-1].end if members else holder.start + 1, holder.end - 1)]:
            written = text[start:end].lstrip(WHITESPACE + b',"')
            for options in self._options(text, start, end):
                begun = ((option.lstrip(WHITESPACE + b',"'), option.strip(), each) for option, each in options[1:])
                chance *= 1 - sum(
                    each
                    for part, option, each in begun
                    if option and (name + b'": ').startswith(part) and not (written and written.startswith(part))
                )
        return chance


def _verdict(option: bytes, value: Value, is_json: bool) -> str:
    """Whether text that starts like this is on its way to the "same" value, to an "absent" one, or to an "other"."""
    if not is_json:
        begun, whole = option.decode(errors="ignore"), str(value.scalar)
        return "same" if (gist(begun) == gist(whole) if option.endswith(END) else may_become(begun, whole)) else "other"
    cursor = JsonCursor()
    if lexeme := next(cursor.read(option), None):
        written = scalar_of(lexeme.text) if lexeme.role in ("string", "scalar") else lexeme.text.decode()
        if is_blank(written):
            return "absent"
        if isinstance(written, str) and isinstance(value.scalar, str):
            return "same" if gist(written) == gist(value.scalar) else "other"
        return "same" if written == value.scalar and type(written) is type(value.scalar) else "other"
    if (text := cursor.pending_text).startswith(b"n"):
        return "absent"
    if cursor.in_string:
        is_same = isinstance(value.scalar, str) and may_become(string_value(text), value.scalar)
    elif isinstance(value.scalar, Decimal):
        whole, _, fraction = f"{value.scalar:f}".partition(".") if abs(value.scalar.adjusted()) < 99 else ("", "", "")
        is_same = f"{whole}.{fraction}".ljust(len(text), "0").encode().startswith(text)
    else:
        is_same = bool(text) and isinstance(value.scalar, bool) and str(value.scalar).lower().encode().startswith(text)
    return "same" if is_same else "other"
