"""The list of keys."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from thinkstrict_tui.commands import COMMANDS
from thinkstrict_tui.screens.dialog import Dialog
from thinkstrict_tui.wording import MUTED

_ROWS = [
    ("Enter", "Send", "Ctrl+J starts a new line"),
    *((each.key.replace("escape", "esc").title(), each.title, each.help) for each in COMMANDS if each.key),
    ("Tab", "Move", "To the next box; PgUp and PgDn scroll the chat"),
    ("Ctrl+P", "Command palette", "Find any of these by name"),
    ("Ctrl+Q", "Quit", "The chat is saved already"),
]


class HelpDialog(Dialog[None]):
    def __init__(self) -> None:
        super().__init__("Keys", "Esc closes")

    def compose_body(self) -> ComposeResult:
        lines = (
            Content.assemble((f"{key:8}", "bold $text-accent"), f"{title:20}", (text, MUTED))
            for key, title, text in _ROWS
        )
        yield VerticalScroll(Static(Content("\n").join(lines)))
