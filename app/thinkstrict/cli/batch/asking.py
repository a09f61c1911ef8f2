"""Asks the rows, and tells a row's own failure, which is written down, from one that stops the batch."""

import contextlib
import itertools
from collections.abc import Generator, Iterable
from typing import Any

from thinkstrict import AnswerError, ArgumentError, Error, Model, Reply, RequestError, UnavailableError
from thinkstrict.cli.batch.line import Outcome
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.errors import CommandError, worded
from thinkstrict.cli.question import Question

_TOO_LONG = "context_length_exceeded"
_ROWS_OWN = {_TOO_LONG, "internal_error", "invalid_constraint", "invalid_request", "too_costly", "too_large"}


class Asker:
    def __init__(self, model: Model, question: Question, parallel: int, name: str, retries: int) -> None:
        self.model, self.question = model, question
        self._parallel = parallel
        self._options: dict[str, Any] = {"model": name, "retries": retries}
        offered = [each.name for each in model.models()]
        self._answering = name if name in offered else offered[0]  # a name that is not offered means the loaded one
        self._has_room = False  # for a row, beside what every prompt has

    def outcomes(self, rows: Iterable[Row]) -> Generator[Outcome, None, None]:
        """Raises where the fault is not the row's, so that a rerun asks that row again."""
        asked, answered = itertools.tee(rows)
        # A row that can't be read has an empty prompt, which keeps its place in the order and is never sent.
        arguments = self._arguments(parallel=self._parallel, progress=False)
        results = self.model.map((row.prompt for row in asked), **arguments, return_exceptions=True)
        with contextlib.closing(results):
            for result, row in zip(results, answered, strict=True):
                if isinstance(result, UnavailableError):
                    result = self._after_outage(row, result)
                yield Outcome(row, error=row.error) if row.error else self._outcome(row, result)

    def _arguments(self, **others: Any) -> dict[str, Any]:
        return self.question.arguments() | self._options | others

    def _outcome(self, row: Row, result: Reply[Any] | Error) -> Outcome:
        match result:
            case Reply():
                self._notice(result)
                try:
                    return Outcome(row, result.thought, self.question.printed(result), result.report)
                except AnswerError as error:
                    return self._outcome(row, error)
            case AnswerError(reply=reply):
                self._notice(reply)
                is_too_long = reply.finish_reason == "length" and self.question.max_tokens is None
                return Outcome(row, reply.thought, reply.text, reply.report, worded(result), is_too_long)
            case ArgumentError(param="prompt") | UnavailableError():
                return Outcome(row, error=str(result))
            case RequestError() if result.code in _ROWS_OWN:
                if result.code == _TOO_LONG and not self._has_room:
                    self._check_room()
                return Outcome(row, error=str(result), is_too_long=result.code == _TOO_LONG)
        raise result

    def _notice(self, reply: Reply[Any]) -> None:
        self._has_room = True
        if reply.model and reply.model != self._answering:
            raise CommandError(f"the server now answers with {reply.model}; serve {self._answering} again, and rerun")

    def _check_room(self) -> None:
        try:
            self.model.ask("?", **self._arguments(max_tokens=1))
        except (AnswerError, RequestError) as error:
            if isinstance(error, RequestError) and error.code == _TOO_LONG:
                advice = "give --no-schema-in-prompt, shorten --system, or serve with a larger --ctx"
                raise CommandError(f"the context is full before any row's text is added; {advice}") from None
        self._has_room = True

    def _after_outage(self, row: Row, error: UnavailableError) -> Reply[Any] | Error:
        """A row that brings the worker down every time fails alone. If the server answers nothing, this raises."""
        if error.code == "queue_full":
            raise error
        try:
            with contextlib.suppress(AnswerError):
                self.model.ask("Hi", max_tokens=1, model=self._options["model"])
        except UnavailableError:
            raise error from None
        try:
            reply: Reply[Any] = self.model.ask(row.prompt, **self._arguments(retries=0))
        except Error as again:
            return again
        return reply
