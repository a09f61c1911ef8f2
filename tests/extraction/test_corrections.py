"""A changed cell is a correction, and an untouched one never is. The columns are file, seller, code, day, total, …"""

import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from tests.extraction.office import BILLS, NEXT_WEEK, save, sort
from thinkstrict import RunError, fields

XLSX = pytest.mark.parametrize("office", ["out.xlsx"], indirect=True)
CSV = pytest.mark.parametrize("office", ["out.csv"], indirect=True)


def test_a_changed_cell_becomes_a_label_and_stays_in_every_later_table(office):
    office.type(B3="Dorn", E2=119.5, C4=None)
    save(NEXT_WEEK)
    results = office.run()
    assert office.labels() == {"b.txt": {"total": 119.5}, "d.txt": {"seller": "Dorn"}, "f.txt": {"code": None}}
    assert (results["d.txt"].value["seller"], "seller" in results["d.txt"].check) == ("Dorn", False)
    assert office.stored()[3]["answer"]["seller"] == "Nobody"
    for _ in range(2):
        assert office.column("seller") == ["Abel", "Huber", "Cato", "Dorn", "Fink"]
        assert (str(office.column("total")[1]), office.column("code")[4]) == ("119.5", None)
        office.output.unlink()
        office.run()


def test_a_label_has_the_files_path_and_digest_and_says_how_it_was_made(office):
    office.type(B3="Dorn")
    office.run()
    assert json.loads(office.beside(".labels.jsonl").read_text()) == {
        **office.stored()[1]["input"],
        "answer": {"seller": "Dorn"},
        "how": {"/seller": "corrected"},
        "version": 1,
    }


@XLSX
def test_a_corrected_cell_loses_its_shade_and_remark_but_not_the_persons_own(office):
    with office.sheet() as sheet:
        assert (sheet["B3"].fill.fill_type, "No evidence" in sheet["B3"].comment.text) == ("solid", True)
        sheet["B3"], sheet["B2"] = "Dorn", "Hubert"
        sheet["B3"].comment.text += " Asked Eva."
        sheet["B2"].fill = PatternFill("solid", fgColor="00FF00")
    office.run()
    sheet = openpyxl.load_workbook(office.output)["answers"]
    assert (sheet["B3"].fill.fill_type, sheet["B3"].comment.text) == (None, "Asked Eva.")
    assert sheet["B2"].fill.fgColor.rgb.endswith("00FF00")


def test_a_table_that_was_only_sorted_and_saved_gives_no_label_and_is_not_written(office):
    with office.sheet() as sheet:
        sort(sheet, "A", reverse=True)
    saved = office.output.read_bytes()
    office.run()
    assert (office.labels(), office.asked, office.output.read_bytes()) == ({}, False, saved)


def test_a_correction_can_be_changed_and_taken_back(office):
    for total, how in ((5, "corrected"), (6, "corrected"), ("19.90", "accepted")):
        office.type(E2=total)
        assert office.run()["b.txt"].value["total"] == float(total)
        assert json.loads(office.beside(".labels.jsonl").read_text())["how"] == {"/total": how}


@XLSX
def test_what_a_spreadsheet_retypes_in_a_workbook_is_no_correction(office):
    office.type(C2=123, C3=1.5, D2="2031-03-01", D3="17.08.2031", D4=48184, E2="19,90", E3="1.234,50 €", F2="WAHR")
    office.run()
    assert office.labels() == {}
    assert office.grid()[1][2:6] == ["00123", datetime(2031, 3, 1), 19.9, True]


@CSV
@pytest.mark.parametrize(
    ("delimiter", "days", "totals", "code"),
    [
        (",", ["3/1/2031", "8/17/2031", "12/2/2031"], ["19.9", "1,234.50", "7"], "5-Apr"),
        (",", ["01/03/31", "17/08/31", "02/12/31"], ["£19.90", "1234.5", "7.00"], "04-May"),
        (";", ["01.03.2031", "17.08.2031", "02.12.2031"], ["19,9", "1.234,5", "7"], "4-5"),
        ("\t", ["1 Mar 2031", "2031/08/17", "48184"], ["19,90", "1 234,50", "7"], "4-5"),
    ],
)
def test_what_a_spreadsheet_respells_in_a_csv_is_no_correction_and_is_put_right(office, delimiter, days, totals, code):
    clean = office.grid()
    with office.sheet(delimiter) as sheet:
        for row, cells in enumerate(zip(["123", "1.5", code], days, totals, ["TRUE", "FALSE", "1"], strict=True), 2):
            for column, cell in enumerate(cells, 3):
                sheet.cell(row, column, cell)
    office.run()
    assert (office.labels(), office.grid()) == ({}, clean)


@CSV
def test_a_correction_is_read_in_the_spelling_of_the_files_other_cells(office):
    with office.sheet(";") as sheet:
        for name, cell in {
            "D2": "03/01/2031",
            "D3": "17/08/2031",
            "D4": "02/12/2031",
            "E2": "19,9",
            "E3": "1234,5",
        }.items():
            sheet[name] = cell
        sheet["E4"], sheet["C2"] = "7.000", "00124"
    office.run()
    assert office.labels() == {"b.txt": {"code": "00124", "day": "2031-01-03"}, "f.txt": {"total": 7000}}


@CSV
def test_a_number_that_a_spreadsheet_may_have_misread_is_asked_about(office):
    office.type(E2="1.234")
    office.run()
    with office.sheet(";") as sheet:
        sheet["E2"] = "1234"
    assert "1234 may only be how a spreadsheet with decimal commas read 1.234" in office.refusal()
    office.output.write_text(office.output.read_text().replace(";1234;", ";1234.0;"))
    assert office.run()["b.txt"].value["total"] == 1234


@XLSX
def test_in_a_workbook_a_text_that_only_lost_a_zero_is_a_correction(office):
    office.type(C2="123", D2=datetime(2031, 1, 3), F2="no")
    office.run()
    assert office.labels() == {"b.txt": {"code": "123", "day": "2031-01-03", "paid": False}}


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"E2": "about ten"}, "cell E2: 'about ten' does not fit the schema of total"),
        ({"D2": "31.02.2031"}, "cell D2: '31.02.2031' does not fit"),
        ({"D2": "04/05/2031"}, 'could be "2031-05-04" or "2031-04-05"'),
        ({"A4": "inbox/b.txt"}, "row 2 and row 4 are both for inbox/b.txt"),
        ({"A2": "Huber's"}, "row 2 may be that of inbox/b.txt"),
        ({"A2": "inbox/d.txt", "A3": "inbox/b.txt"}, "row 2 has the cells of inbox/b.txt, as if only some columns"),
        ({"K1": "total"}, "two columns total"),
        ({"A1": "name"}, "has no column file"),
    ],
)
def test_what_cannot_be_read_leaves_the_table_whole_and_the_new_answers_stored(office, cells, said):
    office.type(**cells)
    save(NEXT_WEEK)
    assert said in office.refusal()
    assert (len(office.stored()), office.labels()) == (5, {})
    office.output.rename("mine")
    office.run()
    assert (office.asked, len(office.column("file"))) == (False, 5)


def test_the_cells_beside_a_bad_one_are_stored_and_can_still_be_taken_back(office):
    office.type(E2="?", B2="Hubert", B3="Dorn")
    office.refusal()
    assert office.labels() == {"b.txt": {"seller": "Hubert"}, "d.txt": {"seller": "Dorn"}}
    office.type(E2=3, B2="Huber")
    assert [office.run()["b.txt"].value[key] for key in ("seller", "total")] == ["Huber", 3]


@CSV
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda data: data.replace(b"19.90", b"19,90"), "row 2 has 11 cells under 10 headings"),
        (lambda data: data.replace(b"Huber", "Müller".encode("cp1252")), "not UTF-8"),
        (lambda data: data.replace(b"Huber", b'"Huber'), "a quoted cell is not closed"),
        (lambda data: data[: data.index(b"Fink") + 2], "row 4 has 2 cells"),
        (lambda data: b"my,figures\n1,2\n", "no header with the columns file"),
    ],
)
def test_a_broken_csv_gives_no_label(office, change, said):
    office.output.write_bytes(change(office.output.read_bytes()))
    assert (said in office.refusal(), office.labels()) == (True, {})


def test_an_emptied_cell_is_left_out_where_it_may_not_be_null_and_refused_where_it_is_required(office):
    schema = fields("seller, code, day date, total number, paid bool")
    schema["properties"] |= {"code": {"type": "string"}, "total": {"type": "number"}}
    schema["required"].remove("code")
    office.run(schema=schema, redo=True)
    office.type(C2=None, E3=None)
    assert "cell E3: it is empty, and the schema requires total" in office.refusal(schema=schema)
    office.type(E3=1)
    assert list(office.run(schema=schema)["b.txt"].value) == ["seller", "day", "total", "paid"]


@XLSX
def test_changed_added_and_removed_items_label_the_whole_list(office):
    with office.book() as book:
        items = book["items"]
        items["C3"] = 9
        items.delete_rows(4)
        items.append(["inbox/b.txt", "vase", 8])
    results = office.run()
    goods = [{"name": "lamp", "count": 2}, {"name": "desk", "count": 9}, {"name": "vase", "count": 8}]
    assert office.labels() == {"b.txt": {"items": goods}, "d.txt": {"items": []}}
    assert office.column("items") == [3, 0, 3]
    judged = results["b.txt"].fields
    assert (judged["/items/1/name"].evidence.text, judged["/items/1/count"].confidence) == ("desk", 1)


@XLSX
def test_a_sorted_list_is_no_correction_and_an_edit_in_it_keeps_the_items_order(office):
    with office.book() as book:
        sort(book["items"], "B")
    office.run()
    assert office.labels() == {}
    with office.book() as book:
        book["items"]["C2"] = 6
    assert [each["count"] for each in office.run()["f.txt"].value["items"]] == [4, 4, 6]


@XLSX
@pytest.mark.parametrize(
    ("sheet", "cell", "value", "said"),
    [
        ("items", "A2", None, "sheet items, row 2 has no file that the main sheet has"),
        ("items", "C2", 1.5, "sheet items, cell C2: '1.5' does not fit"),
        ("answers", "G2", 7, "cell G2 only counts the rows"),
    ],
)
def test_an_item_that_cannot_be_read_gives_no_label(office, sheet, cell, value, said):
    with office.book() as book:
        book[sheet][cell] = value
    assert (said in office.refusal(), office.labels()) == (True, {})


@XLSX
def test_a_deleted_row_column_or_sheet_is_no_correction_and_comes_back(office):
    clean = office.grid(), office.grid("items")
    with office.book() as book:
        book["answers"].delete_rows(3)
        book["items"].delete_rows(4)
        book["answers"].delete_cols(2)
    office.run()
    with office.book() as book:
        del book["items"]
    office.run()
    assert (office.labels(), office.grid(), office.grid("items")) == ({}, *clean)


def test_when_a_corrected_file_changes_its_row_is_flagged_and_the_label_stays_on_record(office):
    office.type(E2=119)
    save({"b.txt": BILLS["b.txt"].replace("19.90", "55")})
    for _ in range(2):
        result = office.run()["b.txt"]
        assert (result.value["total"], "total" in result.check, office.labels()) == (
            55,
            True,
            {"b.txt": {"total": 119}},
        )
        assert "the file has changed since total was corrected to 119" in office.column("notes")[0]
    office.type(E2=119)
    result = office.run()["b.txt"]
    assert (result.value["total"], "total" in result.check, office.column("notes")[0]) == (119, False, None)
    assert len(office.beside(".labels.jsonl").read_text().splitlines()) == 2


def test_a_changed_setting_is_named_and_redo_answers_again_around_the_corrections(office):
    office.type(B3="Dorn", K1="mine", K3="x")
    message = office.refusal(prompt="Read loudly.", seed=1)
    assert "prompt was 'Read this document.'; seed was at its default" in message and "redo=True" in message
    office.run(prompt="Read loudly.", redo=True)
    assert (office.column("seller"), office.column("mine")) == (["HUBER", "Dorn", "FINK"], [None, "x", None])
    office.run(prompt="Read loudly.", redo=True)
    assert (office.asked, office.labels()) == (False, {"d.txt": {"seller": "Dorn"}})


def test_after_a_new_schema_the_columns_follow_and_a_correction_that_no_longer_fits_is_noted(office):
    office.type(B3="Dorn", C2="A7", E2=1.5, K1="mine", K2="x")
    results = office.run(schema=fields("seller, day date, total integer, town"), redo=True)
    assert office.grid()[0] == ["file", "seller", "day", "total", "town", "check", "error", "notes", "mine"]
    assert (results["d.txt"].value["seller"], office.column("mine")[0]) == ("Dorn", "x")
    assert "total was corrected to 1.5, which the schema does not take" in office.column("notes")[0]
    assert office.labels()["b.txt"] == {"code": "A7", "total": 1.5}


def test_a_table_that_was_open_and_is_saved_over_a_newer_one_gives_only_its_own_edits(office):
    open_copy = office.output.read_bytes()
    office.type(C4="X1")
    save(NEXT_WEEK)
    office.run(prompt="Read loudly.", redo=True)
    office.type(B6="Finck")
    office.run(prompt="Read loudly.")
    office.output.write_bytes(open_copy)
    office.type(E2=3)
    office.run(prompt="Read loudly.")
    assert office.labels() == {"b.txt": {"total": 3}, "f.txt": {"code": "X1", "seller": "Finck"}}
    assert (office.column("seller"), office.column("code")[4]) == (["ABEL", "HUBER", "CATO", "NOBODY", "Finck"], "X1")


def test_an_earlier_answer_that_is_typed_back_is_a_correction(office):
    office.run(prompt="Read loudly.", redo=True)
    office.type(B2="Huber")
    office.run(prompt="Read loudly.")
    assert office.labels() == {"b.txt": {"seller": "Huber"}}


@CSV
def test_a_csv_that_may_be_an_older_copy_is_left_until_the_person_says_which(office):
    older = office.output.read_bytes()
    save({"b.txt": BILLS["b.txt"].replace("Huber", "Hiber")})
    office.run()
    office.output.write_bytes(older)
    assert ("cell B2 has the value that it had before" in office.refusal(), office.labels()) == (True, {})
    office.beside(".shown.json").unlink()
    assert office.run()["b.txt"].value["seller"] == "Huber"


def test_a_row_that_failed_can_be_filled_in(office):
    save({"e.odt": "x"})
    office.run()
    office.type(B4="Eck", E4=5)
    Path("inbox/e.odt").rename("e.odt")
    office.run()
    assert (office.labels(), office.column("seller")[2]) == ({"e.odt": {"seller": "Eck", "total": 5}}, "Eck")


def test_a_label_that_a_person_wrote_reaches_the_table_and_keeps_its_other_keys(office):
    written = '\ufeff{"file": "./inbox/b.txt", "answer": {"total": 1.10}, "by": "Eva"}\r\n\r\n'
    office.beside(".labels.jsonl").write_text(written)
    office.type(B3="Dorn")
    office.run()
    assert float(office.column("total")[0]) == 1.1
    assert '{"total": 1.10}, "by": "Eva"}' in office.beside(".labels.jsonl").read_text()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"file": "a", "answer": {},}', "line 2, column 2[78]: .*a comma after"),
        ('{"file": "a", "answer": NaN}', "line 2: NaN is not a JSON number"),
        ('{"total": 1}', 'line 2: a label has an "answer"'),
        ('{"file": "a", "answer": {}, "version": 2}', "line 2: .* later thinkstrict"),
    ],
)
@CSV
def test_a_broken_labels_file_stops_the_run_and_is_not_touched(office, line, said):
    office.beside(".labels.jsonl").write_text(f"\n{line}")
    office.type(B3="Dorn")
    with pytest.raises(RunError, match=said):
        office.run()
    assert office.beside(".labels.jsonl").read_text() == f"\n{line}"
