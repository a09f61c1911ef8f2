"""Compiles a constraint as it is typed, away from the thread that reads the keys."""

import asyncio
from collections.abc import Callable

from grammars import Grammar
from thinkstrict_tui.chat import Constraint
from thinkstrict_tui.constraints import compile_constraint
from thinkstrict_tui.errors import Problem

_PAUSE = 0.15  # lets a burst of keys end first


class Compiler:
    """A thread can't be stopped, so one text compiles at a time, and those typed meanwhile are skipped."""

    def __init__(self, show: Callable[[Grammar | Problem | None], None]) -> None:
        self._show = show
        self._latest = Constraint()
        self._changed = asyncio.Event()

    def submit(self, constraint: Constraint) -> None:
        if constraint != self._latest:
            self._latest = constraint
            self._changed.set()

    async def run(self) -> None:
        while await self._changed.wait():
            await asyncio.sleep(_PAUSE)
            self._changed.clear()
            outcome = await asyncio.to_thread(_outcome, self._latest)
            if not self._changed.is_set():
                self._show(outcome)


def _outcome(constraint: Constraint) -> Grammar | Problem | None:
    try:
        return compile_constraint(constraint) if constraint.text.strip() else None
    except Problem as problem:
        return problem
    except Exception as error:  # a fault in the compiler must not close the app, with the user's text in it
        return Problem(f"the compiler failed on this ({error!r}); please report it")
