"""The folders that set-up works in, and what it reads from pyproject.toml."""

import os
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LLAMA = "llama-cpp-python"


def cache() -> Path:
    """The cache folder. All of a user's clones share it, and it is safe to delete."""
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "thinkstrict"


def llama_version(root: Path = ROOT) -> str:
    dependencies: list[str] = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    return next(line.partition("==")[2] for line in dependencies if line.startswith(f"{LLAMA}=="))


def llama_source_folder(root: Path = ROOT) -> Path:
    return cache() / "source" / f"{LLAMA}-{llama_version(root)}"
