"""The one kind of question that both dialects resolve to: how the model is asked, and what its answer means."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from thinkstrict.prompt.ask import Ask, Constraint, Message, Think
from thinkstrict.prompt.constraints import dump
from thinkstrict.server.fields.content import Content, message_of

Option = str | bool | int

# Each goes before the user's words, so that it is cached for all the questions of its kind.
_YES_OR_NO = 'Answer with "Yes" or "No".\n'
_CHOICE = "Answer with the option that fits best.\n"
_SCORE = "Answer with the number of the level that fits best.\n"
_KEYED = Message("user", 'Answer a question about the text above in JSON, with "Yes" or "No".')
_PLAIN_SENTENCE = re.compile(r"[\w ,.;:?!'\"’“”%&$€£()+/，。？-]{1,300}")  # it can't spell a model's tags


@dataclass(frozen=True, eq=False)
class Question:
    message: Message
    options: tuple[Option, ...]
    sentence: str = ""  # the whole question, if it is that short and simple

    def ask(self, input: Sequence[Message], think: Think, sampling: Mapping[str, float]) -> Ask:
        """The reply is begun as an object of one field, so that the model's next token starts an option.

        The question is a message of its own, since a hybrid model's cache has a checkpoint where a message ends. But
        with no thought a sentence is the field's key, and then such questions share the template's tokens too.
        """
        message, key = (_KEYED, self.sentence) if self.sentence and not think.on else (self.message, "answer")
        properties = {key: {"enum": list(self.options)}}
        schema = {"type": "object", "properties": properties, "required": [key], "additionalProperties": False}
        return Ask(
            (*input, message, Message("assistant", f"{{{dump(key)}: ")),
            constraint=Constraint("json_schema", schema, "questions"),
            think=think,
            sampling=sampling,
            schema_in_prompt=False,
            confidence=True,
        )

    def decision(self, probabilities: Mapping[str, float]) -> "Decision":
        """They are keyed by a string's own text, unless that is another option's JSON."""
        keys = [each if isinstance(each, str) else dump(each) for each in self.options]
        if len(set(keys)) < len(keys):
            keys = list(map(dump, self.options))
        return Decision(tuple(probabilities[key] for key in keys))


def yes_or_no(instructions: Content, yes: str = "", no: str = "") -> Question:
    """The options are words, since a small model leans to `false` when it is offered a boolean."""
    criteria = [f'"{option}": {text}' for option, text in (("Yes", yes), ("No", no)) if text]
    question = _question(_YES_OR_NO, instructions, criteria, ("Yes", "No"))
    sentence = question.message.text.removeprefix(_YES_OR_NO)
    is_plain = not (criteria or question.message.images) and _PLAIN_SENTENCE.fullmatch(sentence)
    return replace(question, sentence=sentence) if is_plain else question


def choice(instructions: Content, options: Sequence[str | bool], descriptions: Iterable[str]) -> Question:
    described = zip(map(dump, options), descriptions, strict=True)
    lines = [f"{option}: {text}" if text else option for option, text in described]
    return _question(_CHOICE, instructions, ["Options:", *lines], options)


def score(instructions: Content, levels: Sequence[str]) -> Question:
    """The levels' descriptions, lowest first."""
    lines = [f"{number}: {text}" for number, text in enumerate(levels)]
    return _question(_SCORE, instructions, ["Levels:", *lines], range(len(levels)))


def _question(lead: str, instructions: Content, lines: list[str], options: Iterable[Option]) -> Question:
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
