"""An input with its right answer."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple


class Example(NamedTuple):
    input: str
    answer: Any  # JSON. A key that it lacks is not labelled, and null means absent

    @property
    def written(self) -> str:
        return json.dumps(self.answer, ensure_ascii=False)

    def scalars(self) -> Iterator[tuple[tuple[str | int, ...], str | Decimal | bool | None]]:
        """Each with its path."""
        pending: list[tuple[tuple[str | int, ...], Any]] = [((), self.answer)]
        while pending:
            path, value = pending.pop()
            if isinstance(value, dict | list):
                members = value.items() if isinstance(value, dict) else enumerate(value)
                pending += reversed([((*path, step), each) for step, each in members])
            else:
                yield path, Decimal(str(value)) if type(value) in (int, float) else value


def size_of(text: str) -> int:
    """A guess at its tokens, which holds roughly in any script and needs no model."""
    return len(text.encode(errors="replace")) // 3
