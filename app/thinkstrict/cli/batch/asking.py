"""Asks the rows, and tells a row's own failure, which is written down, from one that stops the batch."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from typing import Any

from thinkstrict import AnswerError, ArgumentError, Error, Model, Reply, RequestError, UnavailableError
from thinkstrict.cli.batch.line import Outcome
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.errors import worded
from thinkstrict.cli.question import Question

_ROWS_OWN = {
    "context_length_exceeded",
    "internal_error",
    "invalid_constraint",
    "invalid_request",
    "too_costly",
    "too_large",
}


def outcomes(
    model: Model, question: Question, rows: Iterator[Row], parallel: int, *, model_name: str, retries: int
) -> Generator[Outcome, None, None]:
    """Raises where the fault is not the row's, so that a rerun asks that row again."""
    arguments: dict[str, Any] = question.arguments() | {"model": model_name, "retries": retries}
    asked, answered = itertools.tee(rows)
    # A row that can't be read has an empty prompt, which keeps its place in the order and is never sent.
    results = model.map(
        (row.prompt for row in asked), **arguments, parallel=parallel, progress=False, return_exceptions=True
    )
    with contextlib.closing(results):
        for result, row in zip(results, answered, strict=True):
            if isinstance(result, UnavailableError):
                result = _after_outage(model, row, result, arguments)
            yield Outcome(row, error=row.error) if row.error else _outcome(row, result, question)


def _outcome(row: Row, result: Reply[Any] | Error, question: Question) -> Outcome:
    match result:
        case Reply():
            try:
                return Outcome(row, result.thought, question.printed(result), result.report)
            except AnswerError as error:
                return _outcome(row, error, question)
        case AnswerError(reply=reply):
            return Outcome(row, reply.thought, reply.text, reply.report, worded(result))
        case ArgumentError(param="prompt") | UnavailableError():
            return Outcome(row, error=str(result))
        case RequestError() if result.code in _ROWS_OWN:
            return Outcome(row, error=str(result))
    raise result


def _after_outage(model: Model, row: Row, error: UnavailableError, arguments: dict[str, Any]) -> Reply[Any] | Error:
    """A row that brings the worker down every time fails alone. If the server answers no prompt at all, this raises."""
    if error.code == "queue_full":
        raise error
    try:
        with contextlib.suppress(AnswerError):
            model.ask("Hi", max_tokens=1, model=arguments["model"])
    except UnavailableError:
        raise error from None
    once: dict[str, Any] = arguments | {"retries": 0}
    try:
        reply: Reply[Any] = model.ask(row.prompt, **once)
    except Error as again:
        return again
    return reply
