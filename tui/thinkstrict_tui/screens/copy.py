"""The dialog that shows what can be copied, which also serves a terminal that has no clipboard for programs."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Tabs

from thinkstrict_tui.screens.dialog import Dialog
from thinkstrict_tui.widgets.editor import Editor


class CopyDialog(Dialog[str]):
    BINDINGS = [Binding("enter", "copy", "Copy", priority=True)]

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__("Copy", "← → choose · Enter copies · Esc closes")
        self._texts = texts

    def compose_body(self) -> ComposeResult:
        yield Tabs(*self._texts)
        yield Editor(read_only=True, show_cursor=False, compact=True)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        self.query_one(Editor).text = self._texts[event.tab.label_text]

    def action_copy(self) -> None:
        if tab := self.query_one(Tabs).active_tab:
            self.dismiss(self._texts[tab.label_text])
