import io
import tracemalloc
from datetime import date

import openpyxl
import pytest

from thinkstrict.documents.reading import codec
from thinkstrict.errors import RunError
from thinkstrict.extraction.rows.source import open_source
from thinkstrict.extraction.rows.template import Template

TABLE = 'id,text\n1,"a lamp, lit"\n2,"Bücher\nand ""more"""\n'
LINES = '{"id": "1", "text": "a lamp, lit"}\n{"id": "2", "text": "Bücher\\nand \\"more\\""}\n'
PROMPTS = ["1: a lamp, lit", '2: Bücher\nand "more"']


@pytest.fixture
def read(tmp_path):
    def read(saved, name="rows", prompt="{id}: {text}", encoding="utf-8"):
        (tmp_path / name).write_bytes(saved.encode() if isinstance(saved, str) else saved)
        with open_source(str(tmp_path / name), codec(encoding), Template(prompt)) as source:
            return [row.error or row.prompt for row in source.rows()]

    return read


SAVED = {
    "table": TABLE,
    "byte-order mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "semicolons": 'id;text\n1;a lamp, lit\n2;"Bücher\nand ""more"""',
    "Excel's sep line": 'sep=;\nid;text\n1;a lamp, lit\n2;"Bücher\nand ""more"""',
    "tabs": 'id\ttext\n1\ta lamp, lit\n2\t"Bücher\nand ""more"""',
    "blank and empty rows": "\n" + TABLE.replace("\n2", "\n\n,\n2") + " \n",
    "title": 'Stock; March, 2025,\n"as counted\n\n' + TABLE,
    "letter case and spaces": TABLE.replace("id,text", " ID , Text").replace(',"', ', "'),
    "empty last column": 'id,text,\n1,"a lamp, lit",\n2,"Bücher\nand ""more"""\n',
    "two files joined": TABLE.replace("\n2", "\n\ufeffid,text\n2"),
    "a wrapped header": TABLE.replace("id,text", 'id,text,"more\nnotes"'),
    "a wrapped field": TABLE.replace("id,text", '"i\nd","te\nxt"'),
    "a title with a comma": "Stock, March\n" + TABLE,
    "lines": LINES,
    "lines from Windows": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "lines in another case": LINES.replace('"text"', '"Text"'),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_same_prompts(read, saved):
    assert read(saved) == PROMPTS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    with pytest.raises(RunError, match=r"line \d, is not UTF-8.*--encoding"):
        read(TABLE.encode(encoding))
    assert read(TABLE.encode(encoding), encoding=encoding) == PROMPTS


def test_in_a_table_of_one_column_a_delimiter_is_text(read):
    assert read('text\na, b; c\n"d, e"\n', prompt="{text}") == ["a, b; c", "d, e"]


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        ('id,"Customer\nname",text,notes\n1,Anna,late,\n2,Bob,fine,\n', ["late", "fine"]),
        ('text\n"Great" product\nsend text, not images\nphoto, text, video\nnice', None),
        ('id\ttext\n1\t"Best, he said\n2\tfine\n3\tit is 15"\n4\t"Great" product', None),
        (
            '{"text": 0.12345678901234567890123}\n{"text": [1.10, 1e400]}',
            ["0.12345678901234567890123", "[1.10, 1e400]"],
        ),
    ],
)
def test_a_file_that_invites_a_misreading_gives_the_right_rows(read, saved, texts):
    assert read(saved, prompt="{text}") == (texts or [line.split("\t")[-1] for line in saved.split("\n")[1:]])


def test_a_workbook_is_read_from_the_first_sheet_that_has_the_columns(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["About this file"])
    sheet = book.create_sheet("rows")
    for row in (
        ["Stock"],
        [],
        ["ID", "text"],
        [1, "a lamp, lit"],
        [2.0, 'Bücher\nand "more"'],
        [0.1 + 0.2, date(2031, 8, 17)],
    ):
        sheet.append(row)
    book.save(file)
    assert read(file.getvalue(), "rows.xlsx") == [*PROMPTS, "0.3: 2031-08-17"]
    with pytest.raises(RunError, match=r"rows\.xlsx is damaged"):
        read(file.getvalue()[:500], "rows.xlsx")


def test_saving_the_input_again_does_not_change_the_run(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text\n" + "old\n" * 9000)
    with open_source(str(path), "utf-8", Template("{text}")) as source:
        path.write_text("text\nnew\n")
        assert [row.prompt for row in source.rows()] == ["old"] * 9000


def test_a_cell_may_hold_a_long_document(read):
    assert read("text\n" + "a" * 200_000, prompt="{text}") == ["a" * 200_000]


def test_a_value_is_put_in_as_text_and_doubled_braces_are_braces(read):
    row = '{"Order No": [1, "ä"], "text": "{Order No} {{x}}"}'
    assert read(row, prompt="{{{order_no}}} {text}") == ['{[1, "ä"]} {Order No} {{x}}']


@pytest.mark.parametrize(
    ("saved", "error"),
    [
        ('{"text": "a"}\n{"text": \n{"text": "b"}', "not JSON"),
        ('{"text": "a"}\n{"text": NaN}\n{"text": "b"}', "not JSON"),
        ('{"text": "a"}\n{"text": "\\ud83d"}\n{"text": "b"}', "not JSON"),
        ('{"text": "a"}\n"c"\n{"text": "b"}', "not an object"),
        ('{"text": "a"}\n{"body": "c"}\n{"text": "b"}', "needs {text}, and the row has: body"),
        ('{"text": "a"}\n{"text": null}\n{"text": "b"}', "nothing in text"),
        ('{"text": "a"}\n{"Text": "c", "TEXT": "d"}\n{"text": "b"}', "could be Text or TEXT"),
        ("id,text\n1,a\n2,c, d\n3,b", "3 cells under 2 columns"),
        ("id,text\n1,a\nCounted in March\n3,b", "one cell under 2 columns"),
        ('id,text\n1,a\n2,"c" d\n3,b', "closing quote"),
    ],
)
def test_a_bad_row_gets_an_error_with_its_line_and_the_rest_are_read(read, saved, error):
    first, bad, last = read(saved, prompt="{text}")
    assert (first, last) == ("a", "b")
    assert bad.startswith("line 3: " if saved.startswith("id") else "line 2: ")
    assert error in bad


@pytest.mark.parametrize(
    ("saved", "prompt", "message"),
    [
        ("Stock\nid;body\n1;a", "{text}", "no column for {text} of --prompt; line 2 has: id, body"),
        (
            "id,type,Message text\n1,image,Late\n2,text,Wrong\n3,text,Fine",
            "{text}",
            "line 1 has: id, type, Message text",
        ),
        ("kind,body\ntext,Wrong\nimage,Late", "{text}", "no column for {text} of --prompt; line 1 has: kind, body"),
        ('id\ttext\tnote\n1\t"a\n2\tb"\n3\tc\td', "{text}", "line 2: a quote joins 2 lines"),
        ("Text,TEXT\na,b", "{text}", "two columns could be {text}"),
        ("Text\nid,text\n1,a", "{text}", "line 1 or 2 could be the header"),
        ('id,text\n1,"a\n2,b\n3,c', "{text}", "line 2: a quoted cell"),
        ('[{"text": "a"}]', "{text}", "jq -c"),
        ('{"body": "a"}', "{text}", "no row that can be asked; line 1: --prompt needs {text}"),
        ("\n", "{text}", "is empty"),
        (TABLE, "Classify", "names no field"),
        (TABLE, '{text} as {"a": 1}', "write {{ and }} for braces"),
    ],
)
def test_a_file_that_is_ambiguous_or_unfit_is_refused_with_the_cause(read, saved, prompt, message):
    with pytest.raises(RunError) as refusal:
        read(saved, prompt=prompt)
    assert message in str(refusal.value)


def test_reading_holds_one_row_at_a_time(tmp_path):
    (tmp_path / "rows.csv").write_text("id,text\n" + f"1,{'a' * 5000}\n" * 1000)
    tracemalloc.start()
    with open_source(str(tmp_path / "rows.csv"), "utf-8", Template("{text}")) as source:
        count = sum(1 for _ in source.rows())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < 2_000_000
