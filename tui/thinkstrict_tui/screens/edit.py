"""The dialog in which the last reply is changed, to be continued."""

from textual.app import ComposeResult
from textual.widgets import Static

from thinkstrict_tui.conversation import Edit
from thinkstrict_tui.screens.dialog import Dialog
from thinkstrict_tui.widgets.editor import Entry


class EditDialog(Dialog[Edit]):
    AUTO_FOCUS = ""

    def __init__(self, edit: Edit, problem: str = "") -> None:
        super().__init__("Edit and continue", "Tab moves · Enter continues · Ctrl+J new line · Esc closes", problem)
        self._edit = edit
        self._thought, self._answer = Entry(edit.thought, id="thought"), Entry(edit.answer, id="answer")
        self._thought.border_title, self._answer.border_title = "Thought", "Answer"

    def compose_body(self) -> ComposeResult:
        yield Static("The model carries on from the cursor. What follows it is dropped.", classes="hint")
        yield from (self._thought, self._answer)

    def on_mount(self) -> None:
        entry, other = (self._answer, self._thought) if self._edit.in_answer else (self._thought, self._answer)
        other.put_cursor(len(other.text))
        entry.put_cursor(self._edit.offset)
        entry.focus()
        self.call_after_refresh(entry.scroll_cursor_visible)

    def on_entry_submitted(self, event: Entry.Submitted) -> None:
        in_answer = event.entry is self._answer
        self.dismiss(Edit(self._thought.text, self._answer.text, in_answer, event.entry.cursor_offset))
