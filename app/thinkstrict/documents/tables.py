"""Turns the lines of a batch into the rows of a table, and writes those as CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from thinkstrict.documents.columns import Layout, name_at, name_of, pointer_to
from thinkstrict.documents.exact import dumps
from thinkstrict.runtime.report import doubtful

Line = dict[str, Any]  # of a batch's output, from `exact.loads`

_OWN = ("check", "error", "notes")
#: The values of `thought_ended_by` for a thought that was cut, each with its note.
CUT_THOUGHTS = {
    "budget": "the thought was cut at its budget",
    "loop": "the thought was cut, as it repeated itself",
    "request": "the thought was cut on request",
    "end_of_text": "the thought broke off before its end",
}
_FORMULA = re.compile(r"(?!-[\d.,]+$)[-=+@\t\r]")


class Cell(NamedTuple):
    value: Any
    format: str | None = None
    doubts: tuple[tuple[str, Line], ...] = ()  # the fields in it that are worth checking, each with its pointer


class Table:
    def __init__(self, lines: Callable[[], Iterable[Line]], schema: Any, inputs: Sequence[str] | None) -> None:
        """The lines are read twice, and never held. `inputs` are the input's columns to show, or None for all."""
        self.lines, self.layout = lines, Layout(schema)
        self._inputs = dict.fromkeys(inputs or ())
        self.key = inputs[0] if inputs else "row"  # the column that ties a list's items to their row
        for line in lines():
            self._inputs |= {} if inputs else dict.fromkeys(line["input"] or ())
            self.layout.notice(line.get("answer"))

    def header(self) -> list[str]:
        """A field keeps its name. Another column of that name gets a prefix."""
        fields = self.layout.names
        inputs = [f"input.{name}" if name in (*fields, *_OWN) else name for name in self._inputs]
        return [*inputs, *fields, *(f"thinkstrict.{name}" if name in fields else name for name in _OWN)]

    def row(self, line: Line) -> list[Cell]:
        inputs, doubts = line["input"] or {}, _doubts(line)
        own = [", ".join(map(name_at, doubts)), line.get("error"), "; ".join(_notes(line))]
        answer = _cells(self.layout, line.get("answer"), "", doubts)
        return [*(Cell(inputs.get(name)) for name in self._inputs), *answer, *(Cell(each or None) for each in own)]

    def items(self, line: Line) -> Iterator[tuple[str, list[Cell]]]:
        """The rows that a line adds to the sheets of its lists, each with the list's name."""
        cells, doubts = self.layout.cells(line.get("answer")), _doubts(line)
        key = Cell(line["row"] if self.key == "row" else line["input"][self.key])
        for path, layout in self.layout.lists.items():
            for index, item in enumerate(items if isinstance(items := cells.get(path), list) else ()):
                yield name_of(path), [key, *_cells(layout, item, f"{pointer_to(path)}/{index}", doubts)]


def _notes(line: Line) -> Iterator[str]:
    report = line["thinkstrict"] or {}
    if cut := CUT_THOUGHTS.get(report.get("thought_ended_by", "")):
        yield cut
    if overruled := report.get("overruled"):
        yield f"the grammar overruled the model at {', '.join(map(name_at, overruled))}"
    yield from report.get("notes", ())


def _doubts(line: Line) -> Line:
    return doubtful(line["thinkstrict"]) if "answer" in line else {}


def _cells(layout: Layout, value: Any, start: str, doubts: Line) -> Iterator[Cell]:
    """A doubt marks the cell that holds its field or, if it is about an absent object, each cell of that object."""
    cells = layout.cells(value)
    for path, format in layout.formats.items():
        own = f"{start}{pointer_to(path)}/"
        found = (each for each in doubts.items() if f"{each[0]}/".startswith(own) or own.startswith(f"{each[0]}/"))
        yield Cell(cells.get(path), format, tuple(found))


def write_csv(table: Table, path: Path) -> None:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_text, table.header()))
        writer.writerows([_text(cell.value) for cell in table.row(line)] for line in table.lines())


def _text(value: Any) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if type(value) is str:
        return "'" * bool(_FORMULA.match(value)) + value
    return "" if value is None else dumps(value)
