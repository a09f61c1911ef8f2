"""Reads and writes the user's text files."""

import contextlib
import os
import shutil
from pathlib import Path

from thinkstrict_tui.errors import Problem


def read_file(path: Path, largest: int = 64 << 20) -> str:
    try:
        if path.exists() and not path.is_file():
            raise Problem(f"{path} is not a file")
        if path.stat().st_size > largest:
            raise Problem(f"{path} is over {largest >> 20} MB, which is too large to open here")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Problem(f"{path} can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8; save it as that") from None


def write_file(path: Path, text: str) -> None:
    """A kill or a full disk leaves the old file or the new one, never a part of either."""
    target = path.resolve()
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    try:
        if target.exists() and not target.is_file():
            raise Problem(f"{path} is not a file; add a file's name")
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise Problem(f"{path} can't be written: {error.strerror}") from None
