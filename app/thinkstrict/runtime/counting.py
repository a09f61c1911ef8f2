"""Counts the tokens of a request's prompt as the engine would, without running the model."""

import asyncio
from dataclasses import replace

from thinkstrict.engine.protocol.events import Accepted, Event, Failed
from thinkstrict.runtime import limits
from thinkstrict.runtime.compiling import compiled
from thinkstrict.runtime.failures import error_of
from thinkstrict.runtime.group import AskGroup
from thinkstrict.runtime.host import Host


async def count_tokens(host: Host, group: AskGroup) -> int:
    ask = group.asks[0]
    limits.refuse_large_constraint(ask.constraint, ask.tools)
    events: asyncio.Queue[Event] = asyncio.Queue()
    loaded, _ = await host.enter(group.model)
    try:
        plan = await compiled(lambda: loaded.prompter.plan(ask))
        ticket = loaded.engine.submit(replace(plan.job, count_only=True), events.put_nowait)
        try:
            event = await events.get()
        finally:
            loaded.engine.cancel(ticket)
    finally:
        host.leave()
    if isinstance(event, Failed):
        raise error_of(event)
    assert isinstance(event, Accepted)
    return event.prompt_tokens
