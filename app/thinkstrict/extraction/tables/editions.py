"""What a run's last tables showed. An edit is a cell that differs from that, and not from the newest answer.

Several are kept, since a spreadsheet that had a table open may save it over a newer one. This is a stored format.
"""

from pathlib import Path
from typing import Any

from thinkstrict.extraction import exact
from thinkstrict.extraction.storage import read_stored, replacing
from thinkstrict.extraction.tables.table import Row, Table

VERSION = 1
_MOST_KEPT = 16


def read_editions(path: Path) -> list[Table]:
    """The newest first. Each of the others is stored as the rows in which it differs from the one before."""
    editions: list[Table] = []
    rows: dict[str, Row] = {}
    for each in (read_stored(path, VERSION) or {}).get("editions", ()):
        own = {key: row and Row(**row) for key, row in each["rows"].items()}
        rows = {key: row for key, row in (rows | own).items() if row}
        editions.append(Table(**each | {"rows": rows}))
    return editions


def write_editions(path: Path, editions: list[Table]) -> None:
    stored, newer = [], dict[str, Row]()
    for each in editions[:_MOST_KEPT]:
        rows: dict[str, Any] = {key: vars(row) for key, row in each.rows.items() if row != newer.get(key)}
        rows |= dict.fromkeys(newer.keys() - each.rows.keys())
        stored.append(
            {name: getattr(each, name) for name in ("id", "kind", "schema", "titles", "digest")} | {"rows": rows}
        )
        newer = each.rows
    with replacing(path) as draft:
        draft.write_text(exact.dumps({"version": VERSION, "editions": stored}), "utf-8", "backslashreplace")
