"""Answers each row of a table."""

import contextlib
import itertools
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from thinkstrict.errors import Error, RunError
from thinkstrict.extraction.asking import Asker, Question, answered
from thinkstrict.extraction.result import Result
from thinkstrict.extraction.rows.source import Row, RowSource
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.storage import ELSEWHERE
from thinkstrict.extraction.task import Task
from thinkstrict.extraction.work import Plan, Work, working


@contextlib.contextmanager
def batching(task: Task, source: RowSource, asker: Asker, options: Mapping[str, Any]) -> Iterator[tuple[Work, Plan]]:
    with working(task, asker, options, lambda run: _refuse_other_rows(run, source)) as work:
        done = {each.key for each in work.run.lines if each.exact_input is not None and work.stands(each)}
        keys = [str(number) for number in range(1, source.count + 1)]
        left = (row for row in source.rows() if str(row.number) not in done)
        yield work, Plan(keys, done, _results(work, left))


def _refuse_other_rows(run: Run, source: RowSource) -> None:
    rows = source.rows()
    for stored in run.lines:
        # A row that could not be read then has a null input, and may be readable now.
        if (row := next(rows, None)) is None or stored.exact_input not in (row.values, None):
            fault = f"this is from a different job, whose row {stored.row} is not the input's"
            raise RunError(f"{run.output}, line {stored.row}: {fault}; add new rows at the end, or {ELSEWHERE}")


def _results(work: Work, rows: Iterator[Row]) -> Generator[Result[Any], None, None]:
    asked, waiting = itertools.tee(rows)
    questions = (Error(row.error) if row.error else Question(row.prompt) for row in asked)
    with contextlib.closing(work.asker.outcomes(questions)) as outcomes:
        for outcome, row in zip(outcomes, waiting, strict=True):
            yield answered(Result(row.number, row.values), outcome, work.run.task, work.asker, work.options)
