"""Keeps chats on disk, one JSON file each."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from thinkstrict_tui.chat import VERSION, Chat, new_id
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.files import read_file, write_file


class _Versioned(BaseModel):
    version: int


@dataclass(frozen=True)
class Entry:
    id: str
    changed: datetime
    title: str


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: dict[str, str] = {}  # each open chat's file, as it was last read or written here

    def entries(self) -> list[Entry]:
        """The latest first. A file that can't be read is listed too, and opening it says why."""
        paths = sorted(filter(Path.is_file, self.folder.glob("*.json")), key=os.path.getmtime, reverse=True)
        return [Entry(path.stem, datetime.fromtimestamp(path.stat().st_mtime), _title(path)) for path in paths]

    def open(self, id: str) -> Chat:
        path = self._path(id)
        self._seen[id] = read_file(path)
        return _parse(self._seen[id], path)

    def save(self, chat: Chat) -> None:
        path = self._path(chat.id)
        if path.exists() and read_file(path) != self._seen.get(chat.id):
            chat.id = new_id()  # another window has added to this chat, and its turns must not be written over
        text = chat.model_dump_json(indent=2) + "\n"
        write_file(self._path(chat.id), text)
        self._seen[chat.id] = text

    def _path(self, id: str) -> Path:
        return self.folder / f"{id}.json"


def _parse(text: str, path: Path) -> Chat:
    try:
        if (version := _Versioned.model_validate_json(text).version) != VERSION:
            raise Problem(f"{path} is in format {version}, and this thinkstrict reads format {VERSION}; upgrade it")
        return Chat.model_validate_json(text).model_copy(update={"id": path.stem})
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"/{step}" for step in fault["loc"])
        raise Problem(f"{path} is not a saved chat: {place} {fault['msg']}") from None


def _title(path: Path) -> str:
    try:
        turns = _parse(read_file(path), path).turns
    except Problem:
        return f"({path.name} can't be read)"
    return " ".join(turns[0].prompt.split())[:200] if turns else "(empty)"
