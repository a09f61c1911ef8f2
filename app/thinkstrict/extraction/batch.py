"""Answers each row of a table."""

import contextlib
import itertools
import logging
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

_REREAD = "a cell reads differently now than when its row was answered; --redo would answer it again"

log = logging.getLogger(__name__)


@contextlib.contextmanager
def batching(task: Task, source: RowSource, asker: Asker, options: Mapping[str, Any]) -> Iterator[tuple[Work, Plan]]:
    reread: set[str] = set()
    with working(task, asker, options, lambda run: reread.update(_reread_rows(run, source))) as work:
        done = {each.key for each in work.run.lines if each.exact_input is not None and work.stands(each)}
        if options.get("redo"):
            done -= reread
        elif stale := sorted(done & reread, key=int):
            work.run.remarks |= dict.fromkeys(stale, _REREAD)
            log.info(f"note: row {stale[0]}{f' and {len(stale) - 1:,} more' if stale[1:] else ''}: {_REREAD}")
        keys = [str(number) for number in range(1, source.count + 1)]
        left = (row for row in source.rows() if str(row.number) not in done)
        yield work, Plan(keys, done, _results(work, left))


def _reread_rows(run: Run, source: RowSource) -> Iterator[str]:
    """The keys of a workbook's rows that are the same as they were, but show another text. Other rows are refused."""
    rows, unformatted = source.rows(), enumerate(source.unformatted(), 1)
    for stored in run.lines:
        row = next(rows, None)
        # A row that could not be read then has a null input, and may be readable now.
        if row and stored.exact_input in (row.values, None):
            if row.error and not stored.error:
                yield stored.key
        elif row and (_has_same_cells(stored, row) or (stored.row, stored.exact_input) in unformatted):
            run.labels.respell(stored.row, row.values, stored.exact_input)  # if a kill came before the new line
            yield stored.key
        else:
            fault = f"this is from a different job, whose row {stored.row} is not the input's"
            raise RunError(f"{run.output}, line {stored.row}: {fault}; add new rows at the end, or {ELSEWHERE}")


def _has_same_cells(stored: Result[Any], row: Row) -> bool:
    """Whatever their number formats."""
    old, new = ({name: value for name, (value, _) in each.cells.items()} for each in (stored, row))
    return bool(old) and stored.exact_input | old == (row.values or {}) | new


def _results(work: Work, rows: Iterator[Row]) -> Generator[Result[Any], None, None]:
    asked, waiting = itertools.tee(rows)
    questions = (Error(row.error) if row.error else Question(row.prompt) for row in asked)
    with contextlib.closing(work.asker.outcomes(questions)) as outcomes:
        for outcome, row in zip(outcomes, waiting, strict=True):
            if (stored := work.run.lines.get(str(row.number))) and stored.exact_input not in (row.values, None):
                work.run.labels.respell(row.number, stored.exact_input, row.values)
            result: Result[Any] = Result(row.number, row.values, cells=row.cells)
            yield answered(result, outcome, work.run.task, work.asker, work.options)
