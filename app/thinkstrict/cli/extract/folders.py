"""Lists the files that `extract` is given."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from thinkstrict.cli.errors import CommandError

_HIDDEN = (".", "~$")  # the second is how Word and Excel mark a file as open
_OF_THE_SYSTEM = {"thumbs.db", "desktop.ini", "__macosx"}


def list_files(paths: list[Path], output: Path | None) -> dict[str, str]:
    """Each file's path by its name in the output, which is valid Unicode. They are sorted, and none comes twice."""
    seen = {os.path.realpath(f"{output}{ending}") for ending in ("", ".jsonl") if output}
    files = {}
    for path in sorted(each for given in paths for each in _walk(given)):
        if (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            files[os.fsencode(path).decode(errors="backslashreplace")] = path
    if not files:
        raise CommandError(f"there are no files in {', '.join(map(str, paths))}")
    return dict(sorted(files.items()))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _walk(path: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise CommandError(f"{error.filename} can't be read: {error.strerror}")

    if not path.is_dir():
        if not os.path.lexists(path):
            raise CommandError(f"there is no file or folder {path}")
        yield str(path)
        return
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = filter(_is_shown, inner)
        yield from (str(Path(folder, name)) for name in filter(_is_shown, names))


def _is_shown(name: str) -> bool:
    return not name.startswith(_HIDDEN) and name.lower() not in _OF_THE_SYSTEM
