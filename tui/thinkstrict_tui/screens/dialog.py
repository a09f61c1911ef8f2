"""The frame that every dialog has."""

from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.screen import ModalScreen
from textual.widgets import Static

from thinkstrict_tui.wording import plain

Result = TypeVar("Result")


class Dialog(ModalScreen[Result]):
    """Esc closes it with None."""

    BINDINGS = [Binding("escape", "dismiss", "Close")]

    def __init__(self, heading: str, keys: str, problem: str = "") -> None:
        super().__init__()
        self._heading, self._keys = heading, keys
        self._problem = Static(classes="problem")
        self.complain(problem)

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="frame") as frame:
            frame.border_title, frame.border_subtitle = self._heading, self._keys
            yield from self.compose_body()
            yield self._problem

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def complain(self, problem: str) -> None:
        self._problem.update(plain(problem))
        self._problem.display = bool(problem)
