"""Weeks of random work in one table, and tables of every shape. The labels are always just what was typed."""

import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from pydantic import BaseModel

from tests.cli.shop import lines_of
from tests.extraction.office import BILLS, save, sort
from tests.scripted import Continues
from thinkstrict import fields


@pytest.mark.parametrize("seed", range(2))
def test_after_any_mix_of_edits_sorts_new_files_and_redos_the_labels_are_what_was_typed(office, seed):
    dice, labels, marks, prompt = random.Random(seed), {}, {}, "Read this document."
    office.type(K1="mine")
    for week in range(5):
        with office.sheet() as sheet:
            for _ in range(dice.randint(0, 3)):
                row = dice.randint(2, sheet.max_row)
                name = Path(sheet.cell(row, 1).value).name
                column, key, value = dice.choice(
                    [(2, "seller", f"S{dice.random()}"), (5, "total", dice.randint(50, 9999))]
                )
                sheet.cell(row, column, value)
                labels.setdefault(name, {})[key] = value
                marks[name] = sheet.cell(row, 11, f"week {week}").value
            if dice.random() < 0.4:
                sort(sheet, dice.choice("ABE"), reverse=dice.random() < 0.5)
        new = f"{dice.choice('aceg')}{week}.txt"
        match dice.choice(["copy", "new", "rename", "redo", "nothing"]):
            case "copy":
                save({new: BILLS["b.txt"]})
            case "new":
                save({new: BILLS["d.txt"].replace("1.50", f"0{week}")})
            case "rename":
                (old := dice.choice(sorted(Path("inbox").iterdir()))).rename(f"inbox/{new}")
                labels, marks = (
                    {new if key == old.name else key: each[key] for key in each} for each in (labels, marks)
                )
            case "redo":
                prompt = "Read this document." if "loudly" in prompt else "Read loudly."
        office.run(prompt=prompt, redo=True)
        rows = {Path(row[0]).name: row for row in office.grid()[1:]}
        assert (office.labels(), rows.keys()) == (labels, {each.name for each in Path("inbox").iterdir()})
        assert {name: row[10] for name, row in rows.items() if row[10]} == marks
        for name, label in labels.items():
            assert all(str(rows[name][{"seller": 1, "total": 4}[key]]) == str(value) for key, value in label.items())


class Seller(BaseModel):
    name: str
    town: str | None


class Bill(BaseModel):
    seller: Seller | None
    total: Decimal
    due: date | None = None


@pytest.mark.parametrize(
    ("schema", "answer", "edits", "label", "value"),
    [
        (None, "Any text", {"answers!B2": "Other"}, "Other", "Other"),
        (int, "4", {"answers!B2": 5}, 5, 5),
        (list[str], '["a", "b"]', {"answers!B2": "a; c;d"}, ["a", "c", "d"], ["a", "c", "d"]),
        (dict[str, int], '{"a": 1}', {"answers!B2": '{"b": 2}'}, {"b": 2}, {"b": 2}),
        (
            list[Seller],
            '[{"name": "a", "town": null}]',
            {"answer!A3": 1, "answer!B3": "b"},
            [{"name": "a", "town": None}, {"name": "b", "town": None}],
            [Seller(name="a", town=None), Seller(name="b", town=None)],
        ),
        (
            Bill,
            '{"seller": null, "total": 19.90}',
            {"answers!B2": "Eck", "answers!D2": 0.1, "answers!E2": date(2031, 1, 2)},
            {"seller": {"name": "Eck"}, "total": 0.1, "due": "2031-01-02"},
            Bill(seller=Seller(name="Eck", town=None), total=Decimal("0.1"), due=date(2031, 1, 2)),
        ),
        (
            fields("text, notes, row, all[].row"),
            '{"text": "a", "notes": "b", "row": "c", "all": [{"row": "d"}]}',
            {"answers!C2": "B", "all!B2": "D"},
            {"notes": "B", "all": [{"row": "D"}]},
            {"text": "a", "notes": "B", "row": "c", "all": [{"row": "D"}]},
        ),
    ],
    ids=["text", "number", "texts", "map", "list", "class", "names of ours"],
)
def test_an_answer_of_any_shape_can_be_corrected(server, folder, schema, answer, edits, label, value):
    def run():
        return server.model.batch([{"text": "x"}], schema, prompt="{text}", think=False, output="out.xlsx")[0]

    server.backend.script = Continues(answer)
    run()
    book = openpyxl.load_workbook("out.xlsx")
    for place, cell in edits.items():
        sheet, _, name = place.partition("!")
        book[sheet][name] = cell
    book.save("out.xlsx")
    assert (run().value, run().value) == (value, value)
    assert [each["answer"] for each in lines_of(Path("out.xlsx.labels.jsonl").read_text())] == [label]
