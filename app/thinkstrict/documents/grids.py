"""Writes a table as Markdown, with each value under its heading."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from thinkstrict.documents.document import MOST_CHARACTERS, refuse_over

Row = Mapping[int, str]  # the cells that are not empty, by column

RULE = "\n|---"  # starts the line under a header
_MOST_ABOVE = 30  # rows, such as a title or an address, above a sheet's header
_INNER_RULE = re.compile(r"^(\|---)+\|$", re.MULTILINE)


def as_table(rows: Iterable[Row]) -> str:
    """Empty rows and columns are left out. A title that stands alone in the first column becomes a line above."""
    filled = [row for row in rows if row]
    columns = sorted({column for row in filled for column in row})
    size = len(filled) * len(columns) + sum(len(text) for row in filled for text in row.values())
    refuse_over(size, MOST_CHARACTERS, "characters")
    top = next((index for index, row in enumerate(filled) if row.keys() != {columns[0]}), len(filled))
    titles = [row[columns[0]] for row in filled[:top]]
    if top == len(filled):
        return "\n".join(titles)
    header = _line(filled[top], columns, " ") + RULE + "|---" * (len(columns) - 1) + "|"
    return "\n".join([*titles, header, *(_line(row, columns, "; ") for row in filled[top + 1 :])])


def as_tables(rows: Sequence[Row]) -> str:
    """A sheet. What an empty row sets off above its table is written apart, so that the table has its own header."""
    return "\n\n".join(filter(None, map(as_table, _blocks(rows))))


def _blocks(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start, widest = 0, max(map(len, rows), default=0)
    for index, row in enumerate(rows[:_MOST_ABOVE]):
        if 2 * len(row) > widest:
            break
        if not row:
            yield rows[start:index]
            start = index
    yield rows[start:]


def _line(row: Row, columns: list[int], between: str) -> str:
    return "|" + "".join(f" {_flat(row[column], between)} |" if column in row else " |" for column in columns)


def _flat(text: str, between: str) -> str:
    """A cell on one line. A table within it loses its bars, which would read as the outer one's."""
    if RULE in text:
        text = "\n".join(line.strip("| ").replace(" |", ",") for line in _INNER_RULE.sub("", text).splitlines())
    return between.join(" ".join(line.split()) for line in text.splitlines() if line.strip()).replace("|", "\\|")
