import csv
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from pydantic import BaseModel

from tests.cli.shop import lines_of
from tests.extraction.test_batch import ITEMS, JOB, VERSION_1, write_rows
from tests.scripted import Continues
from thinkstrict.extraction.columns import Layout

BILL = {
    "type": "object",
    "properties": {
        "seller": {"properties": {"name": {"type": "string"}, "town": {"type": "string"}}},
        "day": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
        "total": {"type": "number"},
        "card": {"type": "integer"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "text": {"type": "string"},
    },
    "$defs": {"line": {"properties": {"what": {"type": "string"}, "paid": {"type": "boolean"}}}},
}
LINES = '[{"what": "lamp", "paid": true}, {"what": "#N/A"}]'
ANSWER = (
    '{"seller": {"name": "=1+1"}, "day": "2031-08-17", "total": -19.90, "card": 12345678901234567, '
    f'"lines": {LINES}, "text": "a\\u0007"}}'
)
HEADER = [
    "input.text",
    "seller.name",
    "seller.town",
    "day",
    "total",
    "card",
    "lines",
    "text",
    "row",
    "check",
    "error",
    "notes",
]


@pytest.fixture
def batch(thinkstrict, server):
    write_rows(*ITEMS)
    return lambda output, *options: thinkstrict(*JOB[:-1], output, "--url", server.url, *options)


@pytest.fixture
def bills(batch, server, folder):
    write_rows("=1+1 sold a lamp on 17.08.2031", "")
    (folder / "item.json").write_text(json.dumps(BILL))
    server.backend.script = Continues(ANSWER)
    return lambda output, *options: batch(output, "--no-think", "--no-schema-in-prompt", *options)


def csv_rows(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_a_csv_has_a_column_for_each_field_and_no_formula(bills):
    assert bills("out.csv").returncode == 3
    header, first, failed = csv_rows("out.csv")
    assert header == HEADER
    assert first[:7] == [
        "'=1+1 sold a lamp on 17.08.2031",
        "'=1+1",
        "",
        "2031-08-17",
        "-19.90",
        "12345678901234567",
        LINES,
    ]
    assert "there is nothing in text" in failed[-2]
    assert len(lines_of(Path("out.csv.jsonl").read_text())) == 2


def test_a_workbook_has_typed_cells_shaded_doubts_and_a_sheet_for_a_list(bills):
    bills("out.xlsx", "--confidence")
    book = openpyxl.load_workbook("out.xlsx")
    cells = dict(zip(HEADER, book["answers"][2], strict=True))
    values = [cells[name].value for name in HEADER[1:8]]
    assert values == ["=1+1", None, datetime(2031, 8, 17), -19.9, "12345678901234567", 2, "a\ufffd"]
    assert (cells["seller.name"].data_type, cells["total"].number_format) == ("s", "0.00")
    assert list(book["lines"].values) == [("row", "what", "paid"), (1, "lamp", True), (1, "#N/A", None)]
    assert "lines.1.what" in cells["check"].value.split(", ")
    sure, doubtful = book["lines"]["B2"], book["lines"]["B3"]
    assert (sure.fill.fill_type, sure.comment, doubtful.fill.fill_type) == (None, None, "solid")
    assert "No evidence" in doubtful.comment.text


def test_a_table_is_made_again_from_its_lines_with_nothing_asked(batch, server):
    batch("out.csv")
    whole = csv_rows("out.csv")
    Path("out.csv").unlink()
    server.backend.passes.clear()
    assert batch("out.csv").returncode == 0
    assert (csv_rows("out.csv"), server.backend.passes) == (whole, [])
    assert [row[1] for row in whole] == ["item", *ITEMS]


def test_json_lines_that_a_release_wrote_under_a_tables_name_are_resumed(batch):
    Path("out.csv").write_bytes(VERSION_1.read_bytes())
    assert "holds JSON Lines" in batch("out.csv").stderr
    assert [line["row"] for line in lines_of(Path("out.csv").read_text())] == [1, 2, 3, 4]


def test_a_table_from_elsewhere_is_not_overwritten(batch):
    Path("out.csv").write_text("my,figures\n")
    assert "move the table away, or choose another" in batch("out.csv").stderr
    assert (Path("out.csv").read_text(), Path("out.csv.jsonl").exists()) == ("my,figures\n", False)


class Tree(BaseModel):
    name: str
    parent: "Tree | None"
    children: "list[Tree]"


def test_a_recursive_schema_has_an_end_and_undeclared_keys_get_columns():
    layout = Layout.of(Tree.model_json_schema())
    layout.notice({"name": "a", "parent": {"name": "b"}, "height": 2})
    assert [each.name for each in layout.columns.values()] == ["name", "parent", "children", "height"]


def test_a_row_says_that_its_thought_was_cut_and_where_the_model_was_overruled(batch, server, folder):
    write_rows("lamp")
    (folder / "item.json").write_text('{"properties": {"item": {"enum": ["desk", "sofa"]}}, "required": ["item"]}')
    server.backend.script = Continues('<think>\nHm.\n</think>\n\n{"item": "lamp"}')
    batch("out.xlsx")
    notes = list(openpyxl.load_workbook("out.xlsx")["answers"].values)[1][-1]
    assert notes == "the grammar overruled the model at item"
    server.backend.script = Continues("<think>\n" + " ".join(map(str, range(200))))
    batch("out.csv", "--budget", 8)
    assert csv_rows("out.csv")[1][-1].startswith("the thought was cut at its budget")
