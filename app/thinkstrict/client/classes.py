"""Imports the class that a name such as `shop.models:Order` or `shop/models.py:Order` stands for."""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from thinkstrict.client.decimals import json_schema_of
from thinkstrict.errors import Error

_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[\w.]+)")
_imported: set[str] = set()  # the user's modules from the last import


def find_class(text: str) -> TypeAdapter[Any] | None:
    """None if `text` is a file's path rather than a class's name."""
    named = _NAME.fullmatch(text)
    if text.endswith(".py"):
        raise Error(f"{text} is Python; name the class too, as {text}:CLASS")
    if not named or Path(text).exists():
        return None
    module, folders = named["module"], [Path.cwd()]
    if module.endswith(".py"):
        path = Path(module).absolute()
        if not path.is_file():
            raise Error(f"{text}: there is no file {path}")
        module, folder = path.stem, path.parent
        while (folder / "__init__.py").exists():  # so that its relative imports work
            module, folder = f"{folder.name}.{module}", folder.parent
        folders.insert(0, folder)
    try:
        with _importing_from(folders, module), contextlib.redirect_stdout(sys.stderr):
            found: Any = functools.reduce(getattr, named["name"].split("."), importlib.import_module(module))
            adapter: TypeAdapter[Any] = TypeAdapter(found)
            json_schema_of(adapter)
            return adapter
    except (Exception, SystemExit) as error:  # importing runs the user's code
        cause = str(error).partition("\n")[0]
        raise Error(f"{text} gives no schema: {type(error).__name__}: {cause}") from None


@contextlib.contextmanager
def _importing_from(folders: list[Path], module: str) -> Iterator[None]:
    """The package is read afresh each time, so that the chat sees a class that was edited since it was opened."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()
    before, path = set(sys.modules), list(sys.path)
    sys.path[:0] = map(str, folders)
    try:
        yield
    finally:
        package = module.partition(".")[0]
        _imported.update(name for name in sys.modules.keys() - before if name.partition(".")[0] == package)
        sys.path[:] = dict.fromkeys([*path, *map(str, folders)])  # a validator may import more
