"""The Textual app: its look, its first screen and its command palette."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from thinkstrict_tui.chat import Chat, Settings
from thinkstrict_tui.client import Client
from thinkstrict_tui.commands import COMMANDS
from thinkstrict_tui.conversation import Conversation
from thinkstrict_tui.history import History
from thinkstrict_tui.screens.chat import ChatScreen


class Workbench(App[None]):
    TITLE = "thinkstrict"
    CSS_PATH = "workbench.tcss"

    def __init__(self, url: str, chats: Path, *, model: str | None = None, api_key: str | None = None) -> None:
        super().__init__()
        self.conversation = Conversation(Client(url, api_key), History(chats), Chat(settings=Settings(model=model)))
        self.theme = "tokyo-night"

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self.conversation)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, ChatScreen):
            for command in COMMANDS:
                if screen.check_action(command.action, ()):
                    yield SystemCommand(command.title, command.help, partial(screen.run_action, command.action))
        yield SystemCommand("Theme", "Change the colours", self.search_themes)
        yield SystemCommand("Quit", "The chat is saved already", self.action_quit)

    async def on_unmount(self) -> None:
        self.conversation.cancel()
        await self.conversation.client.close()
