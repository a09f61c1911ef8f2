"""Fills --prompt from a row. A value is put in as text, and never read as a template itself."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction import exact

_PLACE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class RowError(Exception):
    """Fails one row, and no other."""


def folded(name: str) -> str:
    """A column's name, without what people vary: case, and spaces, hyphens or underscores."""
    return re.sub(r"[\s_\ufeff-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def listed(names: Iterable[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= 200 else f"{text[:200]}…"


class Template:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ArgumentError(f"prompt must be a text such as 'Classify: {{text}}', not {text!r:.80}", "prompt")
        self.text = text
        self.fields = list(dict.fromkeys(found[1] for found in _PLACE.finditer(text) if found[1] is not None))
        if not self.fields:
            raise RunError("--prompt names no field, so every row would ask the same; name one, as in {text}")
        for field in self.fields:
            if not field.strip() or '":' in field:
                raise RunError(f"--prompt: {{{field}}} is not a field's name; write {{{{ and }}}} for braces")

    @property
    def shared(self) -> tuple[str, str]:
        """The instructions with which every prompt starts and ends. Of several fields, each keeps its own line."""
        first, *_, last = self.fill(dict.fromkeys(self.fields, "\0")).split("\0")
        if len(self.fields) == 1:
            return first, last
        return first[: first.rfind("\n") + 1], "".join(last.partition("\n")[1:])

    def fill(self, row: Mapping[str, Any]) -> str:
        values = {field: _text(row[_key(field, row)]) for field in self.fields}
        if not any(value.strip() for value in values.values()):  # the model would make an answer up
            raise RowError(f"there is nothing in {listed(self.fields)}")
        return _PLACE.sub(lambda found: found[0][0] if found[1] is None else values[found[1]], self.text)


def template_of(kind: str, prompt: str) -> Template:
    """The prompt of `extract` goes before the text, unless it names that."""
    return Template(prompt if kind == "batch" or "{text}" in prompt else f"{prompt}\n\n{{text}}".lstrip())


def _key(field: str, row: Mapping[str, Any]) -> str:
    keys = [field] if field in row else [key for key in row if folded(key) == folded(field)]
    if not keys:
        raise RowError(f"--prompt needs {{{field}}}, and the row has: {listed(row) or 'nothing'}")
    if len(keys) > 1:
        raise RowError(f"{{{field}}} could be {' or '.join(keys)}; spell it as one of them")
    return keys[0]


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else exact.dumps(value)
