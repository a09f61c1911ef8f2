"""The dialog for budget, temperature, seed and system prompt."""

from pydantic import ValidationError
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Label

from thinkstrict_tui.chat import Settings
from thinkstrict_tui.screens.dialog import Dialog
from thinkstrict_tui.widgets.editor import Entry

_FIELDS = {
    "budget": ("Budget", "Most tokens for a thought; empty for the default"),
    "temperature": ("Temperature", "0 takes the likeliest token; empty for the default"),
    "seed": ("Seed", "Empty for a new one each time"),
    "system": ("System prompt", "Empty for the model's own"),
}


class SettingsDialog(Dialog[Settings]):
    def __init__(self, settings: Settings) -> None:
        super().__init__("Settings", "Tab moves · Enter saves · Esc closes")
        self._settings = settings

    def compose_body(self) -> ComposeResult:
        for name, (label, hint) in _FIELDS.items():
            value = getattr(self._settings, name)
            entry = Entry("" if value is None else str(value), id=name, placeholder=hint, compact=True)
            entry.call_later(entry.put_cursor, len(entry.text))
            yield HorizontalGroup(Label(label), entry)

    def on_entry_submitted(self) -> None:
        typed = {name: self.query_one(f"#{name}", Entry).text for name in _FIELDS}
        numbers = {name: text.strip() or None for name, text in typed.items() if name != "system"}
        try:
            self.dismiss(Settings.model_validate(self._settings.model_dump() | typed | numbers))
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            self.complain(_FIELDS[name][0] + fault["msg"].removeprefix("Input").partition(", unable")[0])
            self.query_one(f"#{name}").focus()
