import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pydantic
import pytest

from tests.extraction.office import SCHEMA
from thinkstrict import fields
from thinkstrict.errors import Error
from thinkstrict.extraction import exact
from thinkstrict.extraction.labelled import LabelledFile, read_labels
from thinkstrict.extraction.labelled_files import FileFinder

BILL = fields("seller, date date, total number, paid bool, kind bill|credit, items[].name, items[].count integer")
TOPIC = {"enum": ["billing", "bug"]}


def read(name, text, schema=BILL, **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(name, schema, **options)


def answers(labels):
    return [exact.plain(each.answer) for each in labels]


def lines(*labels):
    return "".join(json.dumps(each) + "\n" for each in labels)


def test_a_missing_key_is_not_labelled_and_null_is_absent(folder):
    (folder / "set").mkdir()
    one = {"file": "a.pdf", "page": 2, "sha256": "AB", "answer": {"seller": None}, "how": {"/seller": "sampled"}}
    first, second = read("set/labels.jsonl", lines(one) + "\n" + lines({"input": "Paid", "answer": {"paid": True}}))
    assert (first.file, first.cells) == (LabelledFile(Path("set/a.pdf"), "ab", 2), {("seller",): None})
    assert first.how == {"/seller": "sampled"}
    assert (second.place, second.input, second.cells) == ("set/labels.jsonl, line 3", "Paid", {("paid",): True})


def test_a_later_line_about_a_file_adds_to_the_earlier_one(folder):
    given = [{"seller": "A", "total": 1}, {"total": 2}]
    assert answers(read("l.jsonl", lines(*({"file": "a.pdf", "answer": each} for each in given)))) == [
        {"seller": "A", "total": 2}
    ]


@pytest.mark.parametrize(
    "text",
    [
        'text,seller,date,total,paid\n"Two\nlines",007,2031-03-04,1234.5,true\nNone,,2031-03-14,1.125,\n',
        '\ufeffLabels\r\n\r\ntext;Seller;Date;Total;Paid\r\n"Two\nlines";007;04.03.2031;1.234,50;WAHR\r\n'
        "None;;14.03.2031;1,125;\r\n;;;;\r\n",
        'text\tseller\tdate\ttotal\tpaid\n"Two\nlines"\t007\t3/4/2031\t$1,234.50\tyes\nNone\t\t3/14/2031\t1.125\t\n',
    ],
)
def test_a_table_is_read_however_a_spreadsheet_spells_it(folder, text):
    labels = read("l.csv", text)
    assert [each.input for each in labels] == [{"text": "Two\nlines"}, {"text": "None"}]
    assert answers(labels) == [
        {"seller": "007", "date": "2031-03-04", "total": 1234.5, "paid": True},
        {"seller": None, "date": "2031-03-14", "total": 1.125, "paid": None},
    ]


def test_a_workbook_is_read_from_the_sheet_that_has_the_fields(folder):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Labels")
    for row in (["File", "seller", "date", "total"], ["a.pdf", "A\nB", date(2031, 3, 4), 1.125], ["b.pdf", 12]):
        sheet.append(row)
    book.save("l.xlsx")
    labels = read_labels("l.xlsx", BILL)
    assert [(each.place, each.file.path.name) for each in labels] == [
        ("l.xlsx (sheet Labels), row 2", "a.pdf"),
        ("l.xlsx (sheet Labels), row 3", "b.pdf"),
    ]
    assert answers(labels) == [
        {"seller": "A\nB", "date": "2031-03-04", "total": 1.125},
        {"seller": "12", "date": None, "total": None},
    ]


def test_a_workbooks_input_is_read_as_it_is_shown_and_its_answer_exactly(folder):
    sheet = (book := openpyxl.Workbook()).active
    for row in (["zip", "total"], [2134, 1.125]):
        sheet.append(row)
    sheet["A2"].number_format, sheet["B2"].number_format = "00000", "0.00"
    book.save("l.xlsx")
    labels = read_labels("l.xlsx", BILL)
    assert (labels[0].input, answers(labels)) == ({"zip": "02134"}, [{"total": 1.125}])


@pytest.mark.parametrize("heading", ["answer", "Label"])
def test_a_single_value_is_under_answer_or_label(folder, heading):
    (label,) = read("l.csv", f"file,text,{heading}\na.txt,Twice,Billing\n", TOPIC, needed=["text"])
    assert (label.input, label.answer) == ({"file": "a.txt", "text": "Twice"}, "billing")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "text,total\na,1\nb,much\n", "l.csv, line 3, total: 'much' does not fit"),
        ("l.csv", "text,date\na,03/04/2031\n", "line 2, date: '03/04/2031' could be"),
        ("l.csv", "text,sum\na,1\n", "no column for a field of the answer"),
        ("l.csv", "total\n1\n", "only the answer's columns"),
        ("l.csv", b"text,seller\na,M\xfcller\n", "is not UTF-8"),
        ("l.jsonl", lines(*({"input": "a", "answer": {"kind": each}} for each in ("bill", "Bil"))), "line 2: kind is"),
        ("l.jsonl", lines({"input": "a", "answer": {"totl": 1}}), "line 1: totl is 1.*no such field"),
        ("l.jsonl", lines({"input": "a", "answer": {}, "how": {"/total": "guessed"}}), 'line 1: "how" has "guessed"'),
        ("l.jsonl", lines({"file": "a.pdf", "page": 0, "answer": {}}), '"page" counts from 1'),
        (
            "l.jsonl",
            lines(*({"input": "a", "answer": {"items": [{"name": "a", "count": each}]}} for each in (1, 2.0, 2.5))),
            "line 3: items is",
        ),
    ],
)
def test_a_faulty_label_is_named_by_its_line_and_field(folder, name, text, message):
    with pytest.raises(Error, match=message):
        read(name, text)


def test_pairs_may_hold_paths_and_instances():
    class Bill(pydantic.BaseModel):
        date: date
        total: Decimal

    pairs = [(Path("a.pdf"), Bill(date=date(2031, 3, 4), total=Decimal("19.90"))), ({"n": 1}, {"total": 2.5})]
    first, second = read_labels(pairs, BILL)
    assert (first.file.path, exact.dumps(first.answer)) == (Path("a.pdf"), '{"date": "2031-03-04", "total": 19.90}')
    assert (second.place, exact.plain(second.input)) == ("labels[1]", {"n": 1})
    with pytest.raises(Error, match=r"examples\[0\] must be \(input, answer\)"):
        read_labels(["text"], BILL, name="examples")


def test_a_runs_table_stands_for_its_corrections_which_follow_their_content(office):
    assert read_labels(office.output, SCHEMA) == []
    office.type(B2="Huber GmbH", B3="Dorn")
    first, second = read_labels(office.output, SCHEMA)
    assert (first.answer, first.how) == ({"seller": "Huber GmbH"}, {"/seller": "corrected"})
    Path("inbox/b.txt").rename("inbox/renamed.txt")
    Path("inbox/d.txt").write_text("Another bill")
    assert [FileFinder().find(each.file) for each in (first, second)] == [Path("inbox/renamed.txt"), None]


def test_a_copy_of_a_runs_table_labels_every_value_with_its_lists(office):
    copy = Path(f"labels{office.output.suffix}")
    copy.write_bytes(office.output.read_bytes())
    labels = read_labels(copy, SCHEMA)
    assert [(str(each.file.path), exact.plain(each.answer)) for each in labels] == [
        (each["input"]["file"], each["answer"]) for each in office.stored()
    ]


@pytest.mark.parametrize(
    ("checked", "is_label"), [(["/0/count"], False), (["/0/count", "/0/name"], True), ([""], True)]
)
def test_a_list_of_which_only_some_values_were_accepted_is_not_labelled(folder, checked, is_label):
    answer = {"paid": True, "items": [{"name": "lamp", "count": 2}]}
    line = {"input": "A bill", "answer": answer, "how": {"/items": "accepted"}, "checked": {"/items": checked}}
    assert answers(read("labels.jsonl", lines(line))) == [answer if is_label else {"paid": True}]
