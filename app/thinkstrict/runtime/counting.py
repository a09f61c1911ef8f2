"""Counts a request's prompt as the engine would, without running it."""

import asyncio
from dataclasses import replace

from thinkstrict.engine.protocol.events import Accepted, Event, Failed
from thinkstrict.runtime.compiling import compiled
from thinkstrict.runtime.host import Host
from thinkstrict.server import limits
from thinkstrict.server.errors import ApiError
from thinkstrict.server.fields.options import Order


async def count_tokens(host: Host, order: Order) -> int:
    ask = order.asks[0]
    limits.refuse_large_constraint(ask.constraint, ask.tools)
    events: asyncio.Queue[Event] = asyncio.Queue()
    loaded, _ = await host.enter(order.model)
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
        raise ApiError.of(event)
    assert isinstance(event, Accepted)
    return event.prompt_tokens
