"""The dialog that asks for a file's path."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.suggester import Suggester
from textual.widgets import Input

from thinkstrict import Error
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.screens.dialog import Dialog


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111, since pathlib's raises for a name such as ~draft.json


class _Completer(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        folder, slash, start = value.rpartition("/")
        with contextlib.suppress(OSError, ValueError):
            for path in sorted(_expanded(folder + slash).iterdir()):
                if path.name.startswith(start) and path.name.isprintable() and (start or path.name[0] != "."):
                    return folder + slash + path.name + "/" * path.is_dir()
        return None


class PathDialog(Dialog[Path]):
    """Calls `use` with the path, and stays open with the message if that raises an `Error`.

    If it `is_slow`, as reading a scan is, it runs in a thread, and Esc still closes the dialog.
    """

    def __init__(
        self,
        heading: str,
        start: str,
        use: Callable[[Path], None],
        *,
        writes: bool = False,
        is_slow: bool = False,
        hint: str = "The file's path",
    ) -> None:
        super().__init__(heading, "→ completes · Enter confirms · Esc closes")
        self._start, self._use, self._writes, self._hint = start, use, writes, hint
        self._is_slow = is_slow
        self._may_replace: Path | None = None

    def compose_body(self) -> ComposeResult:
        completer = _Completer(use_cache=False, case_sensitive=True)
        yield Input(self._start, placeholder=self._hint, suggester=completer, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        path = _expanded(event.value.strip())
        if self._is_slow:
            self._use_in_a_thread(path, event.input)
            return
        try:
            if self._writes and path != self._may_replace and os.path.isfile(path):  # noqa: PTH113, as this never raises
                self._may_replace = path
                raise Problem(f"{path} exists; press Enter again to replace it")
            self._use(path)
        except Error as problem:
            self.complain(str(problem))
        else:
            self.dismiss(path)

    @work
    async def _use_in_a_thread(self, path: Path, box: Input) -> None:
        box.disabled = True
        self.complain(f"Reading {path.name}…")
        try:
            await asyncio.to_thread(self._use, path)
        except Error as problem:
            self.complain(str(problem))
            box.disabled = False
            box.focus()
        else:
            self.dismiss(path)
