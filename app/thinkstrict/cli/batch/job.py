"""Runs a batch from its first unanswered row to its last."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from pathlib import Path

from thinkstrict.cli.batch.asking import outcomes
from thinkstrict.cli.batch.line import Outcome, job_id
from thinkstrict.cli.batch.output import open_output
from thinkstrict.cli.batch.source import Source
from thinkstrict.cli.batch.tally import Tally, progress
from thinkstrict.cli.client import Client
from thinkstrict.cli.errors import AnswerError
from thinkstrict.cli.question import Question, remarks
from thinkstrict.cli.target import Target
from thinkstrict.cli.terminal import say

_USUAL_SLOTS = 4
_MOST_OWN_SLOTS = 128
_MOST_SAID = 20  # notes and errors; the output has them all


def run_job(source: Source, question: Question, target: Target, output: Path | None, parallel: int | None) -> None:
    model, slots = _model_and_slots(target)
    parallel = parallel or slots
    job, rows, tally = job_id(source.template.text, question, model), source.rows(), Tally(source.count)
    with open_output(output, job, rows, tally) as write:
        if tally.rows:
            say(f"{output} has {tally.rows:,} of the {tally.total:,} rows already")
        try:
            if tally.rows < tally.total:
                with (
                    target.client(min(parallel, _MOST_OWN_SLOTS)) as client,
                    progress(tally, on_stdout=output is None) as advance,
                ):
                    asked = outcomes(client, question, model, rows, parallel)
                    asyncio.run(_write_all(client, asked, lambda outcome: write(outcome.line(job)), tally, advance))
        except BaseException:
            if output and tally.rows:
                say(f"stopped after row {tally.rows:,}; the same command carries on from there")
            raise
    if tally.failed:
        raise AnswerError(tally.summary())
    say(tally.summary())


def _model_and_slots(target: Target) -> tuple[str | None, int]:
    """Each request names the model, so that the batch keeps it even if another client swaps it out."""
    if target.url is None:
        return target.own_model(), _USUAL_SLOTS

    async def look(client: Client) -> tuple[str | None, int]:
        async with client:
            health = await client.health()
        return target.model or health.get("model"), health.get("slots") or _USUAL_SLOTS

    with target.client() as client:
        return asyncio.run(look(client))


async def _write_all(
    client: Client,
    asked: AsyncGenerator[Outcome, None],
    write: Callable[[Outcome], None],
    tally: Tally,
    advance: Callable[[], None],
) -> None:
    said: set[str] = set()
    async with client, contextlib.aclosing(asked):
        async for outcome in asked:
            write(outcome)
            tally.add(bool(outcome.error), outcome.report)
            advance()
            errors = [f"row {outcome.row.number}: {outcome.error}"] if outcome.error else []
            for text in (*remarks(outcome.report or {}), *errors):
                if text not in said and len(said) < _MOST_SAID:
                    said.add(text)
                    say(text)
