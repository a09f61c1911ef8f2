"""The box for the start of the thought or the answer."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.widgets import Label

from thinkstrict_tui.chat import Prefill
from thinkstrict_tui.widgets.editor import Entry


class PrefillBox(VerticalGroup):
    BORDER_TITLE = "Prefill"
    BORDER_SUBTITLE = "used while this box is open"

    def compose(self) -> ComposeResult:
        for part in ("thought", "answer"):
            with HorizontalGroup():
                yield Label(part.capitalize())
                yield Entry(id=f"prefill-{part}", compact=True, placeholder=f"How the {part} starts")

    @property
    def prefill(self) -> Prefill:
        thought, answer = (entry.text if self.display else "" for entry in self.query(Entry))
        return Prefill(thought=thought, answer=answer)
