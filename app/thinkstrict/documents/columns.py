"""Lays answers out in columns: one for each field, with dots for nested ones."""

from collections.abc import Iterator, Mapping
from typing import Any

from grammars.cursor import below
from grammars.schema.references import linked, target_of

Path = tuple[str, ...]
_MOST_COLUMNS = 2_000  # a schema's definitions can nest into millions


class Layout:
    """The columns of one sheet. They come from the schema, so that a field which is never given still has its own."""

    def __init__(self, schema: Any, inside: frozenset[int] | None = None) -> None:
        """`inside` is given for the sheet of a list, whose `schema` is a part of the main sheet's."""
        self.formats: dict[Path, str | None] = {}  # each column's `format`, such as "date"
        self.lists: dict[Path, Layout] = {}  # the columns that hold a list of objects
        self._objects: set[Path] = set()
        self._is_main = inside is None
        self._declare(linked(schema) if self._is_main else schema, (), inside or frozenset())

    @property
    def names(self) -> list[str]:
        return [name_of(path) for path in self.formats]

    def notice(self, value: Any) -> None:
        """Adds columns for what the schema does not declare."""
        for path, each in self.cells(value).items():
            if each is not None:
                self.formats.setdefault(path, None)
            for item in each if path in self.lists and isinstance(each, list) else ():
                self.lists[path].notice(item)

    def cells(self, value: Any, path: Path = ()) -> dict[Path, Any]:
        if not (path in self._objects and isinstance(value, dict)):
            return {path: value}
        return {inner: cell for key, each in value.items() for inner, cell in self.cells(each, (*path, key)).items()}

    def _declare(self, schema: Any, path: Path, inside: frozenset[int]) -> None:
        """`inside` identifies the targets of the references that led here. One that comes again is one cell of JSON."""
        branches = list(self._branches(schema, inside)) if len(self.formats) < _MOST_COLUMNS else []
        for branch, within in branches:
            for key, each in branch.get("properties", {}).items():
                self._objects.add(path)
                self._declare(each, (*path, key), within)
            items = branch.get("items")
            if self._is_main and any(each.get("properties") for each, _ in self._branches(items, within)):
                self.lists[path] = Layout(items, within)
        if path not in self._objects:
            self.formats[path] = next((each["format"] for each, _ in branches if "format" in each), None)

    def _branches(self, schema: Any, inside: frozenset[int]) -> Iterator[tuple[Mapping[str, Any], frozenset[int]]]:
        if not isinstance(schema, Mapping):
            return
        yield schema, inside
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            yield from self._branches(each, inside)
        if (target := target_of(schema)) and id(target) not in inside:
            yield from self._branches(target, inside | {id(target)})


def name_of(path: Path) -> str:
    return ".".join(path) or "answer"


def pointer_to(path: Path) -> str:
    return "".join(below("", step) for step in path)


def name_at(pointer: str) -> str:
    return name_of(tuple(step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]))
