"""Asks rows several at a time, and hands their outcomes back in the rows' order."""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Iterator

from thinkstrict.cli.batch.line import Outcome
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.client import BusyError, Client, RefusedError
from thinkstrict.cli.errors import UnavailableError
from thinkstrict.cli.question import Question

# While one row thinks long, each other slot may get this many rows ahead. Those wait in memory.
_LEAD = 32
_ROWS_OWN = {400, 413, 422, 500}


async def outcomes(
    client: Client, question: Question, model: str | None, rows: Iterator[Row], parallel: int
) -> AsyncGenerator[Outcome, None]:
    slots = asyncio.Semaphore(parallel)

    async def ask(row: Row) -> Outcome:
        if row.error:
            return Outcome(row, error=row.error)
        async with slots:
            return await _ask(client, question, model, row)

    window: deque[asyncio.Task[Outcome]] = deque()
    try:
        while True:
            window.extend(
                asyncio.create_task(ask(row)) for row in itertools.islice(rows, _LEAD * parallel - len(window))
            )
            if not window:
                return
            yield await window.popleft()
    finally:
        for task in window:
            task.cancel()
        await asyncio.gather(*window, return_exceptions=True)


async def _ask(client: Client, question: Question, model: str | None, row: Row) -> Outcome:
    """Raises where the fault is not the row's, so that a rerun asks it again."""
    body = question.body(row.prompt) | {"model": model}
    try:
        reply = await client.complete(body)
    except RefusedError as error:
        of_the_job = error.code == "invalid_prefill" or error.param in body.keys() - {"messages"}
        if of_the_job or error.http_status not in _ROWS_OWN:
            raise
        return Outcome(row, error=str(error))
    except BusyError:
        raise
    except UnavailableError as error:
        # A row that brings a worker down every time must not hold the rest up for ever.
        if not await _answers_others(client, model):
            raise
        return Outcome(row, error=str(error))
    choice = reply["choices"][0]
    thought, text = (choice["message"].get(key) or "" for key in ("reasoning_content", "content"))
    return Outcome(row, thought, text, reply.get("thinkstrict"), question.objection(text, choice["finish_reason"]))


async def _answers_others(client: Client, model: str | None) -> bool:
    try:
        await client.complete(
            {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}, retries=2
        )
    except UnavailableError:
        return False
    return True
