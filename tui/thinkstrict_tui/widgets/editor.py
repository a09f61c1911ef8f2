"""The text boxes."""

from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.color import Color
from textual.message import Message
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from thinkstrict_tui.wording import visible

_SYNTAX = {"json.label": "text-secondary", "string": "text-success"}
_SYNTAX |= dict.fromkeys(["number", "boolean", "json.null"], "text-accent")


class Editor(TextArea):
    """Holds control characters as they are, and shows their pictures."""

    def on_mount(self) -> None:
        self.cursor_blink = False
        self.highlight_cursor_line = False
        self.indent_width = 2
        if self.language:
            self.watch(self.app, "theme", self._match_theme)

    def _match_theme(self) -> None:
        """Gives a schema the colours that an answer has."""
        colours = self.app.current_theme.to_color_system().generate()
        styles = {name: Style(color=Color.parse(colours[role]).rich_color) for name, role in _SYNTAX.items()}
        self.register_theme(TextAreaTheme(self.app.theme, syntax_styles=styles))
        self.theme = self.app.theme

    def load_text(self, text: str) -> None:
        super().load_text(text)
        self.refresh()  # TextArea leaves the old text on the screen if the new has as many lines

    def get_line(self, line_index: int) -> Text:
        return Text(visible(self.document.get_line(line_index)), end="", no_wrap=True)

    @property
    def cursor_offset(self) -> int:
        return len(self.get_text_range((0, 0), self.cursor_location))

    def put_cursor(self, offset: int) -> None:
        lines = self.text[:offset].split("\n")
        self.move_cursor((len(lines) - 1, len(lines[-1])))


class Entry(Editor):
    """An editor in which Enter submits."""

    BINDINGS = [Binding("ctrl+j,shift+enter", "new_line", show=False)]

    @dataclass
    class Submitted(Message):
        entry: "Entry"

    def on_key(self, event: events.Key) -> None:
        # Not a binding with priority, which would overtake the letters that were typed just before it.
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            self.post_message(self.Submitted(self))

    def action_new_line(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)
