"""Tables that a real spreadsheet has opened and saved."""

import json
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment

from tests.extraction.office import NEXT_WEEK, Office, needs_libreoffice, resave, save, sort
from tests.scripted import Continues

pytestmark = needs_libreoffice
XLSX = pytest.mark.parametrize("office", ["out.xlsx"], indirect=True)

TEXTS = ["007", "1.50", "1e5", "+49 30 1234", "-x", "=1+1", "'q", "1/2", "12:30", "15%", "true", "#N/A", "2031-03-01"]
TEXTS += ["a\r\nb", " pad ", "a\tb", "bell\a", "_x0041_", "1,234", "12345678901234567890", "(5)", "$5", "3.4.2031", ""]
ODD = {
    **{f"text{index}": ({"type": "string"}, json.dumps(text)) for index, text in enumerate(TEXTS)},
    **{
        f"number{index}": ({"type": "number"}, text)
        for index, text in enumerate(
            ["-19.90", "0.1234567890123456789", "12345678901234567", "1e-7", "1.2345", "0.00001"]
        )
    },
    "old": ({"type": "string", "format": "date"}, '"1899-02-03"'),
    "day": ({"type": "string", "format": "date"}, '"1931-02-03"'),
    "moment": ({"type": "string", "format": "date-time"}, '"2031-03-01T10:20:30.456+01:00"'),
    "flag": ({"type": "boolean"}, "false"),
    "tags": ({"type": "array"}, '["a", "b c"]'),
    "one": ({"type": "array"}, '["007"]'),
    "any": ({}, '{"a": [1.0, "x;y"]}'),
}
#: For reading: commas, UTF-8, a language, and whether dates and the like are detected. For writing: as shown.
READ, WRITE = "CSV:44,34,76,1,,{},false,true", "csv:Text - txt - csv (StarCalc):{},34,76,1,,0,false,true,true"


@XLSX
def test_a_bookkeepers_week(office, libreoffice_profile):
    with office.book() as book:
        sheet = book["answers"]
        sheet["B3"], sheet["E4"], sheet["K1"], sheet["K2"] = "Dorn", "=100+19", "twice", "=E2*2"
        sheet["C2"].comment = Comment("Old code", "Eva")
        sort(sheet, "B")
        book["items"]["C2"] = 3
        book.create_sheet("sums")["A1"] = "=SUM(answers!E2:E4)"
    resave([office.output], libreoffice_profile)
    save(NEXT_WEEK)
    office.run()
    office.run()
    resave([office.output], libreoffice_profile)
    office.run()
    items = [{"name": "lamp", "count": 3}, {"name": "desk", "count": 1}]
    assert office.labels() == {"b.txt": {"items": items}, "d.txt": {"seller": "Dorn"}, "f.txt": {"total": 119}}
    assert (office.column("seller"), office.column("total")[1]) == (
        ["Dorn", "Fink", "Huber", "Abel", "Cato"],
        "=100+19",
    )
    book = openpyxl.load_workbook(office.output, data_only=True)
    sheet = book["answers"]
    assert (book["sums"]["A1"].value, sheet["K4"].value) == (pytest.approx(19.9 + 1234.5 + 119 + 3), 39.8)
    assert (sheet["B2"].comment, sheet["B2"].fill.fill_type, sheet["C4"].comment.text) == (None, None, "Old code")


@pytest.mark.parametrize(
    ("output", "reading", "kind"),
    [
        ("odd.xlsx", None, None),
        ("odd.csv", READ.format(1033), WRITE.format(44)),
        ("odd.csv", READ.format(1031), WRITE.format(59)),
    ],
    ids=["workbook", "English CSV", "German CSV"],
)
def test_no_value_is_taken_for_a_correction_however_it_is_saved(
    server, folder, libreoffice_profile, output, reading, kind
):
    def run():
        schema = {"properties": {name: each for name, (each, _) in ODD.items()}, "required": list(ODD)}
        options = {"think": False, "schema_in_prompt": False, "prefill": answer[:-1], "output": output}
        [result] = server.model.batch([{"zip": "01067", "text": "=x"}], schema, prompt="{text}", **options)
        assert not result.error

    answer = "{" + ", ".join(f'"{name}": {text}' for name, (_, text) in ODD.items()) + "}"
    server.backend.script = Continues(answer)
    run()
    written = Path(output).read_bytes()
    resave([output], libreoffice_profile, kind, reading)
    assert Path(output).read_bytes() != written
    run()
    labels = Office(server, output).beside(".labels.jsonl")
    assert not labels.exists(), labels.read_text()
    assert output.endswith(".xlsx") or Path(output).read_bytes() == written
