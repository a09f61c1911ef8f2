"""One reply: its thought, its answer and the verdict on it."""

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Collapsible, Markdown, Static

from thinkstrict_tui import wording
from thinkstrict_tui.chat import Constraint, Reply

_BLOCK = 1000


class ThoughtText(VerticalGroup):
    """Grows in blocks, so that new text costs the wrapping of one block however long the thought is."""

    def __init__(self) -> None:
        super().__init__()
        self._settled = 0  # characters in the blocks that will not change
        self._tail = Static()

    def compose(self) -> ComposeResult:
        yield self._tail

    def show(self, thought: str) -> None:
        while len(rest := thought[self._settled :]) > 2 * _BLOCK:
            cut = next((at for gap in "\n " if (at := rest.find(gap, _BLOCK, 2 * _BLOCK)) > 0), _BLOCK)
            self.mount(Static(wording.plain(rest[:cut])), before=self._tail)
            self._settled += cut + rest[cut].isspace()
        self._tail.update(wording.plain(rest.rstrip()))


def _keep_line_breaks(state: StateCore) -> None:
    for token in state.tokens:
        for child in token.children or ():
            child.type = "hardbreak" if child.type == "softbreak" else child.type


def _parser() -> MarkdownIt:
    """HTML and links stay as the model wrote them, so that nothing in an answer is hidden or can be clicked."""
    parser = MarkdownIt("gfm-like", {"html": False, "linkify": False})
    parser.core.ruler.push("keep_line_breaks", _keep_line_breaks)
    return parser.disable(["link", "image", "autolink", "reference"])


class ReplyView(VerticalGroup):
    def __init__(self, reply: Reply, constraint: Constraint, *, compared: bool) -> None:
        super().__init__()
        self.reply, self._constraint, self._compared = reply, constraint, compared
        self._shown = Reply(settings=reply.settings)
        self._thought = ThoughtText()
        self.fold = Collapsible(self._thought, collapsed=False, collapsed_symbol="▸", expanded_symbol="▾")
        self._answer = Markdown(parser_factory=_parser) if constraint.kind == "none" else Static()
        self._answer.add_class("answer")
        self._verdict, self._figures = Static(classes="verdict"), Static(classes="figures")
        if compared:
            self.border_title = "With a thought" if reply.settings.think else "Without"
            self.set_class(not reply.settings.think, "unthinking")
        for part in (self.fold, self._answer, self._verdict):
            part.display = False

    def compose(self) -> ComposeResult:
        yield from (self.fold, self._answer, self._verdict)
        if self._compared:
            yield self._figures

    async def catch_up(self) -> None:
        """Shows what has come since the last call."""
        reply, shown = self.reply.model_copy(), self._shown
        if reply == shown:
            return
        self._shown = reply
        self.fold.display = bool(reply.thought.strip())
        self.fold.title = wording.thought_title(reply)
        if reply.answer and not shown.answer:
            self.fold.collapsed = self._answer.display = True
        if reply.thought != shown.thought:
            self._thought.show(reply.thought)
        verdict = wording.verdict(reply, self._constraint)
        if verdict.plain or self._verdict.display:
            self._verdict.update(verdict)
            self._verdict.display = bool(verdict.plain)
        if self._compared:
            self._figures.update(wording.figures(reply, stacked=True))
        if isinstance(self._answer, Markdown):
            if reply.answer != shown.answer:
                await self._answer.append(wording.visible(reply.answer[len(shown.answer) :]))
        elif reply.answer:
            is_json = self._constraint.kind == "schema"
            style = wording.json_answer if is_json else wording.text_answer
            self._answer.update(style(reply.answer, reply.report))
