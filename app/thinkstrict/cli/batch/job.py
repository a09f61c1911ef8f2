"""Runs a batch from its first unanswered row to its last."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from thinkstrict.cli.batch.asking import outcomes
from thinkstrict.cli.batch.line import Outcome, job_id
from thinkstrict.cli.batch.output import open_output
from thinkstrict.cli.batch.source import Source
from thinkstrict.cli.batch.tally import Tally, progress
from thinkstrict.cli.errors import FailedRowsError
from thinkstrict.cli.question import Question, remarks
from thinkstrict.cli.target import Target
from thinkstrict.cli.terminal import say

_USUAL_SLOTS = 4
_MOST_OWN_SLOTS = 128
_MOST_SAID = 20  # notes and errors printed on stderr; the output file has them all


def run_job(
    source: Source, question: Question, target: Target, output: Path | None, parallel: int | None, retries: int
) -> None:
    name, slots = _model_and_slots(target)
    parallel = parallel or slots
    job, rows, tally = job_id(source.template.text, question, name), source.rows(), Tally(source.count)
    with open_output(output, job, rows, tally) as write:
        if tally.rows:
            say(f"{output} has {tally.rows:,} of the {tally.total:,} rows already")
        try:
            if tally.rows < tally.total:
                if target.url is None:
                    question.check()
                with (
                    target.open(min(parallel, _MOST_OWN_SLOTS)) as model,
                    progress(tally, on_stdout=output is None) as advance,
                    contextlib.closing(
                        outcomes(model, question, rows, parallel, model_name=name, retries=retries)
                    ) as asked,
                ):
                    _write_all(asked, lambda outcome: write(outcome.line(job)), tally, advance)
        except BaseException:
            if output and tally.rows:
                say(f"stopped after row {tally.rows:,}; the same command carries on from there")
            raise
    if tally.failed:
        raise FailedRowsError(tally.summary())
    say(tally.summary())


def _model_and_slots(target: Target) -> tuple[str, int]:
    """Each request names the model, so that the batch keeps it even if another client swaps it out."""
    if target.url is None:
        return target.own_model(), _USUAL_SLOTS
    with target.open() as model:
        return model.name, model.slots


def _write_all(
    asked: Iterator[Outcome], write: Callable[[Outcome], None], tally: Tally, advance: Callable[[], None]
) -> None:
    said: set[str] = set()
    for outcome in asked:
        write(outcome)
        tally.add(bool(outcome.error), outcome.report)
        advance()
        errors = [f"row {outcome.row.number}: {outcome.error}"] if outcome.error else []
        for text in (*remarks(outcome.report), *errors):
            if text not in said and len(said) < _MOST_SAID:
                said.add(text)
                say(text)
