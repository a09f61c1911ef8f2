"""The side panel, where the constraint is edited and its grammar is shown."""

from typing import cast

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Button, Collapsible, Static, Tab, Tabs

from grammars import Grammar
from thinkstrict_tui import wording
from thinkstrict_tui.chat import Constraint, ConstraintKind
from thinkstrict_tui.constraints import FORMS
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.widgets.editor import Editor

_LONGEST_SHOWN = 50_000  # an editor wraps all its text at once, and more would hold up the keys


class ConstraintPanel(Vertical):
    """Each kind has an editor of its own, so that looking at another kind loses nothing."""

    BORDER_TITLE = "Constraint"

    class Changed(Message):
        pass

    def __init__(self) -> None:
        super().__init__(classes="unconstrained")
        self._kind: ConstraintKind = "none"
        self._loaded = Constraint()
        self._editors = {
            kind: Editor(
                id=f"edit-{kind}",
                language="json" if kind == "schema" else None,
                placeholder=form.hint,
                show_line_numbers=True,
                compact=True,
                classes="source",
            )
            for kind, form in FORMS.items()
        }

    def compose(self) -> ComposeResult:
        yield Tabs(Tab("None", id="none"), *(Tab(form.label, id=kind) for kind, form in FORMS.items()))
        yield Static("The answer is free text.\nChoose a kind with ← and →,\nor load an example.", id="free")
        yield from self._editors.values()
        with VerticalScroll(id="outcome", can_focus=False):
            yield Static()
        gbnf = Editor(id="gbnf-view", read_only=True, show_cursor=False, soft_wrap=False, compact=True)
        yield Collapsible(gbnf, id="gbnf-fold", title="GBNF (F9)", collapsed_symbol="▸", expanded_symbol="▾")
        with Horizontal(id="files"):
            yield Button("F7 Examples", action="screen.examples", compact=True)
            yield Button("F8 Open", action="screen.open_file", compact=True)
            yield Button("^S Save", action="screen.save_file", compact=True)

    @property
    def constraint(self) -> Constraint:
        """A class validates the answers for as long as its schema is not edited."""
        text = self._editors[self._kind].text if self._kind in self._editors else ""
        loaded = self._loaded
        return loaded if (loaded.kind, loaded.text) == (self._kind, text) else Constraint(kind=self._kind, text=text)

    def load(self, constraint: Constraint) -> None:
        self._loaded = constraint
        self.query_one(Tabs).active = constraint.kind
        self._choose(constraint.kind)
        if editor := self._editors.get(constraint.kind):
            editor.history.checkpoint()
            editor.replace(constraint.text, (0, 0), editor.document.end)  # as an edit, which Ctrl+Z takes back
            editor.history.checkpoint()
            editor.move_cursor((0, 0))

    def fold_gbnf(self) -> None:
        fold = self.query_one(Collapsible)
        fold.collapsed = not fold.collapsed

    def enter(self) -> None:
        self.screen.set_focus(self._editors.get(self._kind) or self.query_one(Tabs))

    def show(self, outcome: Grammar | Problem | None) -> None:
        line, gbnf = self.query_one("#outcome Static", Static), self.query_one("#gbnf-view", Editor)
        self.set_class(isinstance(outcome, Problem), "faulty")
        if isinstance(outcome, Grammar):
            line.update(wording.compiled(outcome))
            rest = "\n# The rest is left out; `thinkstrict grammar` prints it all."
            gbnf.text = outcome.gbnf[:_LONGEST_SHOWN].rstrip() + rest * (len(outcome.gbnf) > _LONGEST_SHOWN)
        else:
            line.update(wording.plain(f"✗ {outcome}", "$text-error") if outcome else "")
            gbnf.text = ""

    @on(Tabs.TabActivated)
    def _tab_chosen(self, event: Tabs.TabActivated) -> None:
        self._choose(cast(ConstraintKind, event.tabs.active))

    @on(Editor.Changed, ".source")
    def _edited(self) -> None:
        self.post_message(self.Changed())

    def _choose(self, kind: ConstraintKind) -> None:
        self._kind = kind
        self.set_class(kind == "none", "unconstrained")
        for each, editor in self._editors.items():
            editor.display = each == kind
        self.post_message(self.Changed())
