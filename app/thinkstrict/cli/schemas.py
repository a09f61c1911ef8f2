"""Reads what `--schema` names: a JSON file, or a pydantic class, which then checks each answer too."""

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from grammars.wrappers import unwrapped
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_json

_CLASS = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[\w.]+)")
_OUR_PACKAGES = ("app", "grammars", "tui")


@dataclass(frozen=True)
class Schema:
    value: Any
    adapter: TypeAdapter[Any] | None = None

    def objection(self, answer: str) -> str | None:
        """What the class's own validators, which no schema can state, have against an answer."""
        try:
            if self.adapter:
                self.adapter.validate_json(answer)
        except ValidationError as error:
            faults = ("".join(f"/{step}" for step in each["loc"]) + f": {each['msg']}" for each in error.errors())
            return f"{error.title} refuses the answer: " + "; ".join(each.removeprefix(": ") for each in faults)
        except Exception as error:  # the user's code may raise anything
            return f"a validator failed on the answer: {error!r}"
        return None


def read_schema(name: str) -> Schema:
    named = _CLASS.fullmatch(name)
    if named and not Path(name).exists():
        return _class_schema(name, named["module"], named["name"])
    if name.endswith(".py"):
        raise CommandError(f"{name} is Python; name the class too, as {name}:CLASS")
    value = unwrapped(read_json(name))
    if not isinstance(value, dict | bool):
        raise CommandError(f"{label(name)} is JSON, but not a schema, which is an object")
    return Schema(value)


def _class_schema(whole: str, module: str, name: str) -> Schema:
    folders = [Path.cwd()]
    if module.endswith(".py"):
        path = Path(module).absolute()
        if not path.is_file():
            raise CommandError(f"{whole}: there is no file {path}")
        module, folder = path.stem, path.parent
        while (folder / "__init__.py").exists():  # so that its relative imports work
            module, folder = f"{folder.name}.{module}", folder.parent
        folders.insert(0, folder)
    try:
        with _users_imports(folders), contextlib.redirect_stdout(sys.stderr):
            found: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
            adapter: TypeAdapter[Any] = TypeAdapter(found)
            return Schema(adapter.json_schema(), adapter)
    except Exception as error:  # importing runs the user's code
        cause = str(error).partition("\n")[0]
        raise CommandError(f"{whole} gives no schema: {type(error).__name__}: {cause}") from None


@contextlib.contextmanager
def _users_imports(folders: list[Path]) -> Iterator[None]:
    """Many projects have an `app.models` of their own, so our packages stand aside while theirs are imported."""

    def take_out() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in _OUR_PACKAGES}

    ours, path = take_out(), list(sys.path)
    sys.path[:0] = map(str, folders)
    try:
        yield
    finally:
        take_out()
        sys.modules.update(ours)
        sys.path[:] = [*path, *map(str, folders)]  # a validator may import more
