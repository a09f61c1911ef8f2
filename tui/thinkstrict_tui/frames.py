"""Paces the drawing of a reply, so that the keys have most of the time however fast its text comes."""

import time
from collections.abc import Awaitable, Callable

from textual.widget import Widget

_TICK = 0.05
_REST = 2.5  # after each frame, in multiples of what it took: a slow or busy machine gets fewer frames
_LONGEST_REST = 1.0


class Frames:
    def __init__(self, widget: Widget, draw: Callable[[], Awaitable[None]]) -> None:
        self._widget, self._draw = widget, draw
        self._due = 0.0
        timer = widget.set_interval(_TICK, self._tick, pause=True)
        self.pause, self.resume = timer.pause, timer.resume

    async def _tick(self) -> None:
        began = time.monotonic()
        if began >= self._due:
            self._due = began + _LONGEST_REST
            await self._draw()
            self._widget.call_after_refresh(self._painted, began)

    def _painted(self, began: float) -> None:
        now = time.monotonic()
        self._due = now + min(_REST * (now - began), _LONGEST_REST)
