"""A list to pick one line from."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList

from thinkstrict_tui.screens.dialog import Dialog
from thinkstrict_tui.wording import plain


class Picker(Dialog[int]):
    """Each row is a muted tag and a name. The result is the row's index."""

    def __init__(self, heading: str, rows: Sequence[tuple[str, str]]) -> None:
        super().__init__(heading, "Enter picks · Esc closes")
        self._rows = rows

    def compose_body(self) -> ComposeResult:
        width = max((len(tag) + 2 for tag, _ in self._rows), default=0)
        yield OptionList(*(Content.assemble(plain(tag.ljust(width), "dim"), plain(name)) for tag, name in self._rows))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)
