"""The main screen's layout, and the commands that only arrange it, or set the constraint or the files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from textual import on, work
from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Footer, Static

from thinkstrict.client.request import attached
from thinkstrict.documents.message import data_url
from thinkstrict_tui.chat import Attachment, Constraint
from thinkstrict_tui.commands import IN_WIDE_FOOTER
from thinkstrict_tui.compiler import Compiler
from thinkstrict_tui.constraints import EXAMPLES, FORMS, open_constraint
from thinkstrict_tui.files import write_file
from thinkstrict_tui.screens.path import PathDialog
from thinkstrict_tui.screens.picker import Picker
from thinkstrict_tui.widgets.editor import Entry
from thinkstrict_tui.widgets.panel import ConstraintPanel
from thinkstrict_tui.widgets.prefill import PrefillBox
from thinkstrict_tui.widgets.transcript import Transcript
from thinkstrict_tui.wording import files_line, plain

_ROOM_FOR_PANEL = 120
_ROOM_FOR_KEYS = 140


class Desk(Screen[None]):
    AUTO_FOCUS = "#message"
    HORIZONTAL_BREAKPOINTS = [(0, "-usual"), (170, "-wide")]

    def __init__(self, constraint: Constraint | None) -> None:
        super().__init__()
        self._first_constraint = constraint
        self.setup_line, self.status_line = Static(id="setup"), Static(id="status")
        self.transcript, self.panel, self.prefill_box = Transcript(), ConstraintPanel(), PrefillBox()
        self.message_box = Entry(id="message", placeholder="Ask something")
        self.message_box.border_title = "Message"
        self.problem_line = Static(id="problem", classes="problem")
        self._compiler = Compiler(self.panel.show)
        self._file: Path | None = None
        self.files: Sequence[Attachment] = ()  # for the next message

    def compose(self) -> ComposeResult:
        yield self.setup_line
        with Horizontal():
            yield Vertical(self.transcript, self.problem_line, self.prefill_box, self.message_box, id="main")
            yield self.panel
        yield self.status_line
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.panel.display = self.app.size.width >= _ROOM_FOR_PANEL
        if self._first_constraint:
            self.call_after_refresh(self.panel.load, self._first_constraint)
        self._run_compiler()

    @work
    async def _run_compiler(self) -> None:
        await self._compiler.run()

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """The footer lists these, and has room for more of them in a wide terminal."""
        more = IN_WIDE_FOOTER if self.app.size.width >= _ROOM_FOR_KEYS else ()
        return {
            key: each._replace(binding=replace(each.binding, show=True))
            if each.node is self and each.binding.action in more
            else each
            for key, each in super().active_bindings.items()
        }

    def on_resize(self) -> None:
        self.refresh_bindings()

    def make_room_for_two(self) -> None:
        if self.app.size.width < _ROOM_FOR_PANEL:
            self.set_focus(self.message_box)
            self.panel.display = False

    def complain(self, problem: object) -> None:
        self.problem_line.update(plain(f"✗ {problem}"))
        self.problem_line.display = bool(problem)

    @on(ConstraintPanel.Changed)
    def _compile(self) -> None:
        self._compiler.submit(self.panel.constraint)

    def action_panel(self) -> None:
        if self.panel.has_focus_within:
            self.set_focus(self.message_box)
            self.panel.display = False
        else:
            self.panel.display = True
            self.panel.enter()

    def action_gbnf(self) -> None:
        self.panel.display = True
        self.panel.fold_gbnf()

    def action_prefill(self) -> None:
        self.prefill_box.display = not self.prefill_box.display
        self.set_focus(self.query_one("#prefill-answer") if self.prefill_box.display else self.message_box)

    def set_files(self, files: Sequence[Attachment]) -> None:
        self.files = files
        self.message_box.border_subtitle = files_line(files) if files else None

    @work
    async def action_attach(self) -> None:
        files, stop = {}, Event()

        def read(path: Path) -> None:
            files[path] = attached(path, stop=stop)

        try:
            dialog = PathDialog("Attach a file", "", read, is_slow=True, hint="An image, a PDF or a text")
            path = await self.app.push_screen_wait(dialog)
        finally:
            stop.set()
        if path:
            file = files[path]
            text, images = file.document.text if file.is_transcribed else "", tuple(map(data_url, file.pictures))
            self.set_files([*self.files, Attachment(name=path.name, text=text, images=images)])
            for note in file.notes:
                self.notify(f"{path.name}: {note}", markup=False)

    def action_detach(self) -> None:
        self.set_files(())

    def action_fold(self) -> None:
        self.transcript.fold_last_thought()

    def action_page(self, down: bool) -> None:
        (self.transcript.scroll_page_down if down else self.transcript.scroll_page_up)(animate=False)

    @work
    async def action_examples(self) -> None:
        examples = {path.stem.replace("-", " "): open_constraint(path, "none") for path in sorted(EXAMPLES.iterdir())}
        names = sorted(examples, key=lambda name: list(FORMS).index(examples[name].kind))
        rows = [(FORMS[examples[name].kind].label, name.capitalize()) for name in names]
        if (picked := await self.app.push_screen_wait(Picker("Examples", rows))) is not None:
            self.panel.load(examples[names[picked]])
            self.panel.display, self._file = True, None

    @work
    async def action_open_file(self) -> None:
        def load(path: Path) -> None:
            self.panel.load(open_constraint(path, self.panel.constraint.kind))
            self.panel.display, self._file = True, path

        await self.app.push_screen_wait(
            PathDialog("Open a constraint", "", load, hint="A file's path, or MODULE:CLASS")
        )

    @work
    async def action_save_file(self) -> None:
        constraint = self.panel.constraint
        suffix = FORMS[constraint.kind].suffix
        start = str(self._file) if self._file and self._file.suffix.lower() == suffix else f"answer{suffix}"
        dialog = PathDialog("Save the constraint", start, lambda path: write_file(path, constraint.text), writes=True)
        if path := await self.app.push_screen_wait(dialog):
            self._file = path
            self.notify(f"Saved {path}", markup=False)
