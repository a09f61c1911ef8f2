"""The one kind of question that both dialects resolve to: its words in the prompt, and what its answer means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from thinkstrict.prompt.ask import Message
from thinkstrict.prompt.constraints import dump
from thinkstrict.server.fields.content import Content, message_of

# Each goes before the user's words, so that it is cached for all the questions of its kind.
_YES_OR_NO = "Answer only Yes or No.\n"
_CHOICE = "Answer with only the option that fits best.\n"
_SCORE = "Answer with only the number of the level that fits best.\n"


@dataclass(frozen=True, eq=False)
class Question:
    message: Message
    options: tuple[str, ...]  # as the model writes them


def yes_or_no(instructions: Content, yes: str = "", no: str = "") -> Question:
    criteria = [f"{option}: {text}" for option, text in (("Yes", yes), ("No", no)) if text]
    return _question(_YES_OR_NO, instructions, criteria, ("Yes", "No"))


def choice(instructions: Content, values: Sequence[str | bool], descriptions: Iterable[str]) -> Question:
    options = [value if isinstance(value, str) else dump(value) for value in values]
    is_plain = all(each and each.isprintable() and each == each.strip() for each in options)
    if not is_plain or len(set(options)) < len(options):
        options = list(map(dump, values))  # in a list of lines, only quotes tell such options apart
    lines = [f"- {name}: {text}" if text else f"- {name}" for name, text in zip(options, descriptions, strict=True)]
    return _question(_CHOICE, instructions, ["Options:", *lines], options)


def score(instructions: Content, levels: Sequence[str]) -> Question:
    """The levels' descriptions, lowest first."""
    lines = [f"{number}: {text}" for number, text in enumerate(levels)]
    return _question(_SCORE, instructions, ["Levels:", *lines], map(str, range(len(levels))))


def _question(lead: str, instructions: Content, lines: list[str], options: Iterable[str]) -> Question:
    message = message_of("user", instructions, lead)
    return Question(replace(message, text="\n".join([message.text, *lines])), tuple(options))


@dataclass(frozen=True)
class Decision:
    """The answer to a question. Confidence is on TypeSafe's scale, where 0 is no better than a uniform guess."""

    probabilities: tuple[float, ...]  # in the order of the options

    @property
    def best(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    @property
    def confidence(self) -> float:
        count = len(self.probabilities)
        return max(0.0, (count * max(self.probabilities) - 1) / (count - 1)) if count > 1 else 1.0

    @property
    def score(self) -> float:
        return sum(level * chance for level, chance in enumerate(self.probabilities))

    @property
    def score_confidence(self) -> float:
        """A doubt between neighbouring levels counts less than one between the ends."""
        levels, best = range(len(self.probabilities)), self.best
        spread = sum(self.probabilities[level] * abs(level - best) for level in levels)
        return max(0.0, 1 - spread / fmean(abs(level - levels[-1] / 2) for level in levels))
