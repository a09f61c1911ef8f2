"""What a person adds to a table stays, with its row. The main sheet's own columns are A to J."""

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from tests.extraction.office import BILLS, NEXT_WEEK, save, sort
from thinkstrict import fields
from thinkstrict.extraction.tables.shifting import Shift, shifted

XLSX = pytest.mark.parametrize("office", ["out.xlsx"], indirect=True)


def test_an_added_column_stays_with_its_rows_when_new_ones_come_in_between(office):
    with office.sheet() as sheet:
        sheet.insert_cols(2)
        sheet["B1"], sheet["B2"], sheet["B4"], sheet["L3"] = "account", "4400", "4930", "no heading"
    save(NEXT_WEEK)
    office.run()
    assert (office.column("account"), office.grid()[4][-1]) == ([None, "4400", None, None, "4930"], "no heading")
    assert (office.column("seller"), office.labels()) == (["Abel", "Huber", "Cato", "Nobody", "Fink"], {})


def test_a_sorted_table_keeps_its_order_and_new_rows_go_last(office):
    with office.sheet() as sheet:
        sheet["K1"], sheet["K2"], sheet["B3"] = "mine", "=E2*2", "Dorn"
        sort(sheet, "B")
    save(NEXT_WEEK)
    office.run()
    assert office.column("seller") == ["Dorn", "Fink", "Huber", "Abel", "Cato"]
    assert (office.column("mine"), office.labels()) == (
        [None, None, "=E4*2", None, None],
        {"d.txt": {"seller": "Dorn"}},
    )


def test_formulas_follow_their_rows_and_a_total_takes_in_the_new_ones(office):
    office.type(K1="twice", K2="=E2*2", K4="=SUM(E$2:E4)", A6="Total", E6="=SUM(E2:E4)", B7="Checked by Eva")
    save(NEXT_WEEK | {"g.txt": BILLS["b.txt"]})
    office.run()
    assert office.column("twice")[:6] == [None, "=E3*2", None, None, "=SUM(E$2:E6)", None]
    assert [row[:5] for row in office.grid()[8:]] == [
        ["Total", None, None, None, "=SUM(E2:E7)"],
        [None, "Checked by Eva", None, None, None],
    ]
    assert office.labels() == {}


def test_a_title_above_the_header_and_respelled_headings_are_no_obstacle(office):
    with office.sheet() as sheet:
        sheet["B1"], sheet["B3"] = " Seller", "Dorn"
        sheet.insert_rows(1, 2)
        sheet["A1"] = "Bills, 2031"
    save(NEXT_WEEK)
    office.run()
    assert [row[1] for row in office.grid()] == [None, None, " Seller", "Abel", "Huber", "Cato", "Dorn", "Fink"]
    assert (office.grid()[0][0], office.labels()) == ("Bills, 2031", {"d.txt": {"seller": "Dorn"}})


def test_what_is_typed_under_notes_or_check_stays_beside_ours(office):
    office.type(J2="call them; soon", H3=f"{office.column('check')[1]} - done", E2=1)
    save({"b.txt": BILLS["b.txt"].replace("Huber", "Hiber")})
    for _ in range(2):
        office.run()
        assert office.column("notes")[0] == "the file has changed since total was corrected to 1; call them; soon"
        assert office.column("check")[1].count("- done") == 1
    office.type(E2=2)
    office.run()
    assert office.column("notes")[0] == "call them; soon"


@XLSX
def test_sheets_comments_and_all_that_is_tied_to_cells_follow(office):
    with office.book() as book:
        sheet, summary = book["answers"], book.create_sheet("My sums", 0)
        sheet.title = "March's bills"
        summary["A1"], summary["A2"] = "=SUM('March''s bills'!E2:E4)&\"E2\"", "=items!C4+A1+LOG10(E4)"
        book.defined_names["Fink"] = DefinedName("Fink", attr_text="'March''s bills'!$E$4")
        sheet["B4"].comment, sheet["B4"].font = Comment("Late again", "Eva"), Font(italic=True)
        sheet["K4"].hyperlink, sheet.row_dimensions[4].height = "f.txt", 40
        sheet.conditional_formatting.add("E2:E4", FormulaRule(["E2>100"], font=Font(bold=True)))
        sheet.add_data_validation(DataValidation("list", '"a,b"', sqref="L3"))
        sheet.merge_cells("L4:M4")
        sheet.auto_filter.ref = sheet.print_area = "A1:J4"
        book["items"].add_table(Table(displayName="Goods", ref="A1:C7"))
    save(NEXT_WEEK)
    office.run()
    book = openpyxl.load_workbook(office.output)
    sheet, summary = book["March's bills"], book["My sums"]
    assert [each.value for each in summary["A"]] == ["=SUM('March''s bills'!E2:E6)&\"E2\"", "=items!C6+A1+LOG10(E4)"]
    assert (sheet["B6"].comment.text, sheet["B6"].comment.author, sheet["B6"].font.i) == ("Late again", "Eva", True)
    assert (sheet["K6"].hyperlink.target, sheet.row_dimensions[6].height) == ("f.txt", 40)
    assert [(str(each.sqref), each.rules[0].formula) for each in sheet.conditional_formatting] == [
        ("E2:E6", ["E2>100"])
    ]
    assert (str(sheet.data_validations.dataValidation[0].sqref), str(sheet.merged_cells)) == ("L5", "L6:M6")
    assert (sheet.auto_filter.ref, sheet.print_area[-9:], book["items"].tables["Goods"].ref) == (
        "A1:J6",
        "$A$1:$J$6",
        "A1:C9",
    )
    assert (book.defined_names["Fink"].attr_text, office.labels()) == ("'March''s bills'!$E$6", {})


@XLSX
def test_a_cell_beside_an_item_stays_with_it_and_keeps_it_from_being_dropped(office):
    with office.book() as book:
        items = book["items"]
        items["D1"], items["D2"], items["D3"], items["B8"], items["C8"] = "room", "hall", "study", "All", "=SUM(C2:C7)"
    save(NEXT_WEEK)
    office.run(prompt="Read loudly.", redo=True)
    assert [row[1:] for row in office.grid("items") if row[3]][1:] == [["LAMP", 2, "hall"], ["DESK", 1, "study"]]
    assert "sheet items, row 4 has cells of yours" in office.refusal(prompt="Be brief.", redo=True)
    with office.book() as book:
        book["items"]["D4"] = None
    office.run(prompt="Be brief.")
    assert office.column("name", "items") == ["pen", "lamp", "ink", "sofa", "rug", "All"]
    assert (office.grid("items")[-1][2], office.labels()) == ("=SUM(C2:C6)", {})


@XLSX
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda sheet: sheet.add_chart(chart_of(sheet)), "saving it would lose a chart"),
        (lambda sheet: sheet.merge_cells("B2:B3"), "cell B2 is merged"),
        (lambda sheet: sheet.cell(2, 11, "=C2"), "cell K2 refers to a row or column of answers that is no longer"),
        (lambda sheet: (sheet.cell(1, 11, "town"), sheet.cell(2, 11, "x")), "town is now a field's name too"),
    ],
)
def test_what_cannot_be_carried_over_is_not_overwritten(office, change, said):
    with office.sheet() as sheet:
        change(sheet)
        sheet["E4"] = 8
    assert said in office.refusal(schema=fields("seller, total number, town"), redo=True)
    assert ("town" in office.stored()[0]["answer"], office.labels()) == (True, {"f.txt": {"total": 8}})


def test_what_was_typed_under_notes_is_not_overwritten_by_a_new_field_of_that_name(office):
    office.type(J2="call them")
    options = {"schema": fields("seller, notes"), "redo": True}
    assert "cell J1: notes is now a field's name too" in office.refusal(**options)
    office.type(J1="mine")
    office.run(**options)
    assert (office.column("mine")[0], office.grid()[0][:3]) == ("call them", ["file", "seller", "notes"])


def chart_of(sheet):
    (chart := BarChart()).add_data(Reference(sheet, 5, 2, 5, 4))
    return chart


def test_a_row_that_was_typed_for_a_file_is_not_overwritten_by_its_answer(office):
    office.type(A5="inbox/c.txt", B5="By hand")
    office.run()
    save(NEXT_WEEK)
    assert "row 5 was typed for inbox/c.txt" in office.refusal()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("=B2+$B$3+B4", "=B2+$B$4+B5"),
        ("=SUM(B:B,3:4,B3:B1048576)", "=SUM(B:B,4:5,B4:B1048576)"),
        ('=IF(B3="B3",Other!B3,[1]answers!B3)', '=IF(B4="B3",Other!B3,[1]answers!B3)'),
        ("=Goods[B3]+ANSWERS!B3+'B3 x'!B3+1E3+LOG10(2)", "=Goods[B3]+ANSWERS!B4+'B3 x'!B3+1E3+LOG10(2)"),
    ],
)
def test_only_references_to_the_sheet_are_shifted(formula, expected):
    rows, columns = Shift({2: "a", 3: "c", 4: "d"}, "abcd", 2), Shift({}, (), 1)
    assert shifted(formula, "answers", rows, columns, is_local=True) == expected
