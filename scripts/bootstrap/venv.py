"""The project's .venv, and its record of which steps of set-up are finished."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from scripts.bootstrap import steps

CHECK_NETWORK = "check the network and pip's settings, and run this again"


class Venv:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bin = folder / "bin"
        self.python = self.bin / "python"
        self._record = folder / "thinkstrict-setup.json"

    def recorded(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._record.read_bytes()))
        return {}

    def record(self, **finished: str) -> None:
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps(self.recorded() | finished, indent=2), "utf-8")
        draft.replace(self._record)

    def is_sound(self) -> bool:
        """False if the .venv was moved, its Python is gone, or pip was interrupted while installing a package."""
        record = self.recorded()
        return record.get("folder") == str(self.folder) and not record.get("installing") and self.python.exists()

    def create(self) -> None:
        # A .venv without our record may be the user's own, so we install into it without clearing it.
        clear = ["--clear"] if self.recorded() else []
        python = Path(sys.executable).resolve()  # sys.executable may be a symlink in the folder being cleared
        remedy = "Python's venv module must work (on Debian and Ubuntu, install python3-venv)"
        steps.run(f"making {self.folder}", [python, "-m", "venv", *clear, self.folder], remedy)
        self.record(folder=str(self.folder))

    def pip(self, *arguments: str | Path) -> list[str | Path]:
        return [self.python, "-m", "pip", "--disable-pip-version-check", *arguments]

    def install(self, what: str, *arguments: str | Path) -> None:
        self.record(installing=what)
        try:
            steps.run(f"installing {what}", self.pip("install", *arguments), CHECK_NETWORK)
        except steps.SetupError:
            self.record(installing="")  # pip failed cleanly, so nothing is half installed
            raise
        self.record(installing="")
