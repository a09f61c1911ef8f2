"""The Textual app: its look, its first screen and its command palette."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from thinkstrict import Model
from thinkstrict_tui.chat import Chat, Constraint, Settings
from thinkstrict_tui.commands import COMMANDS
from thinkstrict_tui.conversation import Conversation
from thinkstrict_tui.history import History
from thinkstrict_tui.request import Endpoint
from thinkstrict_tui.screens.chat import ChatScreen


class Workbench(App[None]):
    TITLE = "thinkstrict"
    CSS_PATH = "workbench.tcss"

    def __init__(
        self,
        model: Model,
        endpoint: Endpoint,
        chats: Path,
        *,
        name: str | None = None,
        constraint: Constraint | None = None,
    ) -> None:
        """`name` is the model to ask for, and `constraint` the one that the panel starts with."""
        super().__init__()
        self.conversation = Conversation(model, History(chats), Chat(settings=Settings(model=name)))
        self._endpoint, self._constraint = endpoint, constraint
        self.theme = "tokyo-night"

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self.conversation, self._endpoint, self._constraint)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, ChatScreen):
            for command in COMMANDS:
                if screen.check_action(command.action, ()):
                    yield SystemCommand(command.title, command.help, partial(screen.run_action, command.action))
        yield SystemCommand("Theme", "Change the colours", self.search_themes)
        yield SystemCommand("Quit", "The chat is saved already", self.action_quit)

    def on_unmount(self) -> None:
        self.conversation.cancel()
