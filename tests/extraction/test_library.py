"""`model.batch` and `model.extract`, as a program uses them."""

import asyncio
import io
import json
import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import openpyxl
import pandas
import polars
import pytest
from pydantic import AfterValidator, BaseModel

from tests.cli.shop import ITEM, lines_of
from tests.extraction.office import SCHEMA, save, sort
from tests.scripted import Continues
from thinkstrict import ArgumentError, Field, RunError, connect, fields
from thinkstrict.client.chunks import Collector

ROWS = [{"text": "lamp", "n": 1}, {"text": "desk", "n": 2}, {"text": "lamp", "n": 1}]
XLSX = pytest.mark.parametrize("office", ["out.xlsx"], indirect=True)


class Item(BaseModel):
    item: Annotated[str, AfterValidator(lambda item: f"{item}!")]


@pytest.fixture
def batch(server, folder):
    return lambda rows=ROWS, schema=Item, **options: server.model.batch(
        rows, schema, prompt="{text}", think=False, **options
    )


def test_a_result_has_its_input_value_and_answer_and_the_rows_are_the_tables(batch):
    results = batch(confidence=True)
    assert (len(results), results[0].input, results[0].answer) == (3, ROWS[0], {"item": "lamp!"})
    assert [each.value.item for each in results] == ["lamp!", "desk!", "lamp!"]
    assert (type(results[-1].fields["/item"]), results[1].check, results[1].error) == (Field, [], None)
    assert results.rows()[1] == {
        "text": "desk",
        "n": 2,
        "item": "desk!",
        "row": 2,
        "check": "",
        "error": "",
        "notes": "",
    }
    assert list(Path().iterdir()) == [Path("item.json")]


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, iter])
def test_a_frame_is_read_with_its_missing_values_and_dates(batch, frame):
    rows = [{"text": "lamp", "day": date(2031, 8, 17), "x": float("nan")}, {"text": None, "day": None, "x": 1.5}]
    good, bad = results = batch(frame(rows))
    assert (good.input, bad.input) == ({"text": "lamp", "day": "2031-08-17", "x": None}, rows[1])
    assert (bad.value, bad.error) == (None, "there is nothing in text")
    assert frame is iter or list(frame(results.rows())["item"])[:1] == ["lamp!"]


def test_no_rows_give_no_results(batch):
    assert batch([]).rows() == []


def test_with_an_output_the_run_has_ended_and_a_validator_never_sees_its_own_result(batch, server):
    batch(output="out.csv")
    assert len(lines_of(Path("out.csv.jsonl").read_text())) == 3
    server.backend.passes.clear()
    assert ([each.value.item for each in batch(output="out.csv")], server.backend.passes) == (
        ["lamp!", "desk!", "lamp!"],
        [],
    )


def test_the_command_resumes_what_the_library_began(thinkstrict, batch, server):
    batch(schema=ITEM, output="out.xlsx", temperature=0)
    job = (
        "batch",
        "-",
        "--prompt",
        "{text}",
        "--schema",
        "item.json",
        "--no-think",
        "--temperature",
        0,
        "--url",
        server.url,
    )
    result = thinkstrict(*job, "--output", "out.xlsx", stdin="\n".join(map(json.dumps, ROWS)).encode())
    assert "has 3 of the 3 rows already" in result.stderr


@pytest.mark.parametrize("has_key", [True, False])
def test_a_sorted_batch_gives_each_correction_to_its_own_row_and_keeps_an_edited_input(batch, has_key):
    batch(schema=ITEM, output="out.xlsx")
    sheet = (book := openpyxl.load_workbook("out.xlsx"))["answers"]
    sheet["C4"] = "light"
    if has_key:
        sheet["A3"] = "a desk"
    else:
        sheet.delete_cols(4)
    sort(sheet, "C")
    book.save("out.xlsx")
    for _ in range(2):
        results = batch([*ROWS, {"text": "bed"}], ITEM, output="out.xlsx")
        assert [each.value["item"] for each in results] == ["lamp", "desk", "light", "bed"]
    assert list(openpyxl.load_workbook("out.xlsx")["answers"].values)[1][:4] == (
        "a desk" if has_key else "desk",
        2,
        "desk",
        2,
    )
    [label] = lines_of(Path("out.xlsx.labels.jsonl").read_text())
    assert (label["input"], label["answer"]) == (ROWS[2], {"item": "light"})


def test_a_batch_whose_rows_were_renumbered_gives_no_label(batch):
    batch(ROWS[:2], ITEM, output="out.csv")
    Path("out.csv").write_text(
        Path("out.csv").read_text().replace("lamp,1,,", "lamp,2,,").replace("desk,2,,", "desk,1,,")
    )
    with pytest.raises(RunError, match="as if only some columns were sorted"):
        batch(ROWS[:2], ITEM, output="out.csv")
    assert not Path("out.csv.labels.jsonl").exists()


def test_a_choice_is_corrected_only_to_another_option(batch):
    options = {"schema": None, "choice": ["lamp", "desk"], "output": "out.csv"}
    batch(**options)
    table = Path("out.csv").read_text()
    Path("out.csv").write_text(table.replace("2,desk", "2,sofa"))
    with pytest.raises(RunError, match="'sofa' does not fit"):
        batch(**options)
    Path("out.csv").write_text(table.replace("2,desk", "2,Lamp"))
    assert batch(**options)[1].value == "lamp"


@pytest.mark.parametrize(
    ("rows", "options", "start"),
    [
        (["lamp"], {}, "rows: each must be a dict"),
        (ROWS[0], {}, "rows must be"),
        (ROWS, {"outptu": "x"}, "outptu is not an option; did you mean output"),
        (ROWS, {"repairs": -1}, "repairs: "),
        (ROWS, {"encoding": "klingon"}, "encoding klingon is unknown"),
        ("absent.csv", {}, "absent.csv can't be read"),
    ],
)
def test_a_wrong_argument_is_named_at_the_call(batch, rows, options, start):
    with pytest.raises((ArgumentError, RunError), match=f"^{start}"):
        batch(rows, **options)


def test_results_that_were_stopped_are_never_taken_for_whole(batch):
    results = batch([{"text": str(number)} for number in range(50)])
    assert results[0].value.item == "0!"
    results.close()
    with pytest.raises(RunError, match="closed"):
        results.rows()


def test_a_terminal_gets_a_bar_unless_that_is_turned_off(batch, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    for progress in (None, False):
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        batch(progress=progress).rows()
        assert ("Answering" in terminal.getvalue()) == (progress is None)


@XLSX
def test_extract_takes_a_class_and_gives_each_files_evidence(office):
    class Bill(BaseModel):
        seller: str
        code: str
        day: date

    result = office.run([Path("inbox/b.txt")], Bill, output=None)["b.txt"]
    assert (result.value, result.input.keys()) == (
        Bill(seller="Huber", code="00123", day="2031-03-01"),
        {"file", "sha256"},
    )
    assert (result.fields["/seller"].evidence.file, result.fields["/seller"].evidence.start) == ("inbox/b.txt", 6)


@pytest.mark.anyio
async def test_the_async_forms_are_awaited_or_looped_over(server, folder):
    save({"a.txt": "rug"})
    results = await asyncio.create_task(server.model.aio.extract("inbox", Item, think=False, output="out.csv"))
    assert (results.rows()[0]["item"], Path("out.csv").exists()) == ("rug!", True)
    looped = server.model.aio.batch(ROWS, Item, prompt="{text}", think=False)
    assert [each.value.item async for each in looped] == ["lamp!", "desk!", "lamp!"]


@pytest.mark.anyio
async def test_cancelling_a_task_stops_its_run_and_lets_go_of_the_output(server, batch):
    server.engine.pause = 0.05
    task = asyncio.create_task(
        server.model.aio.batch([{"text": "x" * 900}], Item, prompt="{text}", think=False, output="out.csv")
    )
    while not server.backend.passes:
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    server.engine.pause = 0
    assert batch(output="out.csv")[0].value.item == "lamp!"


def test_keys_that_a_later_server_adds_are_ignored(server, monkeypatch):
    add = Collector.add

    def with_more(self, chunk):
        for field in chunk.get("thinkstrict", {}).get("fields", {}).values():
            field["probabilities"], field["evidence"]["box"] = {}, [0, 0, 1, 1]
        chunk["choices"][0]["trial"] = {"text": "", "confidence": 1, "more": 1}
        return add(self, chunk)

    monkeypatch.setattr(Collector, "add", with_more)
    with connect(server.url) as model:
        assert model.ask("lamp", ITEM, confidence=True).fields["/item"].evidence.text == "lamp"


def test_fields_are_a_schema_in_one_line_in_which_every_value_may_be_null():
    schema = fields("""seller.name, due date, total number: with tax, kind bill | credit note: "a, or b",
                       tags[], items[].name: it's short, items[].n int""")
    found = schema["properties"]
    assert schema["required"] == list(found) == ["seller", "due", "total", "kind", "tags", "items"]
    assert found["due"] == {"type": ["string", "null"], "format": "date"}
    assert found["total"] == {"type": ["number", "null"], "description": "with tax"}
    assert (found["kind"]["enum"], found["kind"]["description"]) == (["bill", "credit note", None], "a, or b")
    assert (found["tags"]["items"], found["seller"]["required"]) == ({"type": "string"}, ["name"])
    assert found["items"]["items"]["properties"] == {
        "name": {"type": ["string", "null"], "description": "it's short"},
        "n": {"type": ["integer", "null"]},
    }


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (" , ", "name at least one"),
        ("seller name", "has the type 'name'"),
        ("total number: net, of all tax", "put a description that has a comma in quotes"),
        ("a, a int", "a is given twice"),
        ("a, a.b", "a is given twice, or as two kinds"),
        ("a[], a[].b", "two kinds"),
        ("a..b", "is not a name"),
        ("a x||y", "empty option"),
        ('a: "open, b', "closing quote"),
    ],
)
def test_a_faulty_line_of_fields_says_why(line, said):
    with pytest.raises(ArgumentError, match=said):
        fields(line)


def test_the_commands_take_fields(thinkstrict, server):
    line = "seller, code, day date, total number, paid bool, items[].name, items[].count integer"
    assert json.loads(thinkstrict("grammar", "--fields", line, "--print-schema").stdout) == SCHEMA
    server.backend.script = Continues('{"n": 3}')
    assert thinkstrict("ask", "?", "--fields", "n int", "--no-think", "--url", server.url).stdout == '{"n": 3}\n'
    assert "--fields: n has the type" in thinkstrict("extract", "item.json", "--fields", "n m").stderr
    assert "are different constraints" in thinkstrict("ask", "?", "--fields", "n", "--regex", "a").stderr
