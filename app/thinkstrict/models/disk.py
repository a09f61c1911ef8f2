"""Finds thinkstrict's data folder, and checks for free disk space."""

import os
import shutil
from pathlib import Path

import platformdirs
from rich.filesize import decimal

from thinkstrict.errors import ModelError

MAKE_ROOM = "free some space, or set THINKSTRICT_HOME to a folder on another disk"


def home() -> Path:
    if moved := os.environ.get("THINKSTRICT_HOME"):
        return Path(moved).expanduser().absolute()
    return platformdirs.user_data_path("thinkstrict", appauthor=False)


def require_room(folder: Path, size: int, purpose: str) -> None:
    """Fails at once if `size` bytes won't fit, rather than minutes into writing them."""
    free = shutil.disk_usage(folder).free
    if free < size:
        raise ModelError(f"{purpose} needs {decimal(size)} in {home()}, which has {decimal(free)} free; {MAKE_ROOM}")
