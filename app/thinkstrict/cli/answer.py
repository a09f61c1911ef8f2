"""Prints one reply as it streams: the thought and any remarks on stderr, the answer on stdout."""

import sys
from collections.abc import Callable
from typing import Any

from thinkstrict import AnswerError, Model, Reply
from thinkstrict.cli.question import Question, remarks
from thinkstrict.cli.terminal import say, show
from thinkstrict.runtime.report import doubtful


class _Passage:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._in_line = False

    def add(self, text: str) -> None:
        if text:
            self._write(text)
            self._in_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._in_line:
            self._in_line = False
            self._write("\n")


def print_answer(model: Model, question: Question, prompt: str, **options: Any) -> None:
    # The next program in a pipe gets a valid answer or nothing. A class's validators may still change the answer.
    held = question.adapter is not None or (question.constrained and not sys.stdout.isatty())
    thought, answer = _Passage(lambda text: say(text, end="")), _Passage((lambda _: None) if held else show)
    try:
        try:
            for part in model.stream(prompt, **question.arguments(), **options):
                thought.add(part.thought)
                if part.text:
                    thought.end_line()
                    answer.add(part.text)
        finally:
            thought.end_line()
            answer.end_line()
        assert part.reply
        if held:
            show(question.printed(part.reply).removesuffix("\n") + "\n")
    except AnswerError as error:
        if held and error.reply.text:
            say(error.reply.text.removesuffix("\n"))
        _print_remarks(error.reply)
        raise
    _print_remarks(part.reply)


def _print_remarks(reply: Reply[Any]) -> None:
    for remark in remarks(reply.report):
        say(remark)
    for note in reply.notes[len(reply.report["notes"]) + len(reply.report["ignored"]) :] if reply.report else ():
        say(f"note: {note}")  # on the files
    if reply.overruled:
        places = ", ".join(pointer or "the whole answer" for pointer in reply.overruled)
        say(f"note: the grammar overruled the model at {places}")
    for pointer in doubtful(reply.report):
        field = reply.fields[pointer]
        facts = [f"confidence {field.confidence:.2f}"]
        if evidence := field.evidence:
            place = (evidence.file or "the prompt") + f", page {evidence.page}," * bool(evidence.page)
            facts.append(f"{place} says {evidence.text!r:.80}")
        facts += [f"the model wanted {field.wanted!r:.80}"] if field.wanted is not None else []
        say(f"check {pointer or 'the answer'}: {', '.join(facts)}")
