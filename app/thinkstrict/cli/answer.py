"""Prints one reply as it streams: the thought and any remarks on stderr, the answer on stdout."""

import contextlib
import sys
from collections.abc import Callable

from thinkstrict.cli.client import Client, Json
from thinkstrict.cli.errors import AnswerError
from thinkstrict.cli.question import Question, remarks
from thinkstrict.cli.terminal import say, show


class _Passage:
    def __init__(self, write: Callable[[str], None]) -> None:
        self.text = ""
        self._write = write
        self._in_line = False

    def add(self, text: str) -> None:
        self._write(text)
        self.text += text
        self._in_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._in_line:
            self._in_line = False
            self._write("\n")


async def print_answer(client: Client, question: Question, body: Json) -> None:
    # The next program in a pipe gets a valid answer or nothing.
    held = question.constrained and not sys.stdout.isatty()
    thought, answer = _Passage(lambda text: say(text, end="")), _Passage((lambda _: None) if held else show)
    finish_reason = ""
    report: Json = {}
    try:
        async with client, contextlib.aclosing(client.stream(body)) as chunks:
            async for chunk in chunks:
                report = chunk.get("thinkstrict", report)
                for choice in chunk["choices"]:
                    finish_reason = choice.get("finish_reason") or finish_reason
                    if text := choice["delta"].get("reasoning_content"):
                        thought.add(text)
                    if text := choice["delta"].get("content"):
                        thought.end_line()
                        answer.add(text)
    finally:
        thought.end_line()
        answer.end_line()

    objection = question.objection(answer.text, finish_reason)
    if held:
        (say if objection else show)(answer.text.removesuffix("\n") + "\n" * (not objection))
    for remark in remarks(report):
        say(remark)
    if overruled := report.get("overruled"):
        places = ", ".join(pointer or "the whole answer" for pointer in overruled)
        say(f"note: the grammar overruled the model at {places}")
    if objection:
        raise AnswerError(objection)
