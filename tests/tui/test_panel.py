"""The side panel, and the files that it opens."""

import sys
import threading

import pytest

import grammars
from tests.servers import scripted_server
from tests.tui.driver import SCHEMA, workbench
from tests.vocabularies import vocabulary
from thinkstrict_tui.chat import Constraint
from thinkstrict_tui.constraints import EXAMPLES, FORMS, compile_constraint, constraint_argument, open_constraint
from thinkstrict_tui.errors import Problem

SUMS = """
from pydantic import BaseModel, field_validator

class Sum(BaseModel):
    sum: int

    @field_validator("sum")
    @classmethod
    def tenfold(cls, value):
        if value % 2:
            raise ValueError("odd")
        return 10 * value
"""
CLEAN = {
    "a.json": '{\n"type": "object",\n"properties": {"größe": {"type": "integer"}}\n}',
    "a.regex": "[0-9]{2} °C",
    "a.choices": "sehr schön\nno; never",
    "a.gbnf": 'root ::= word "!"\nword ::= "é"+',
}


@pytest.mark.anyio
async def test_a_constraint_compiles_as_it_is_typed(server, tmp_path):
    async with workbench(server.url, tmp_path) as user:
        await user.press("ctrl+g", "right", "tab")
        await user.type('{"type": "array",\n"uniqueItems": true')
        await user.sees("line 2, column 20: not JSON")
        await user.press("}")
        await user.sees("✓ Compiles", "Residual: uniqueItems", "▸ GBNF")
        assert "root ::=" not in user.screen
        await user.press("f9")
        await user.sees("root ::=")
        await user.press("ctrl+g")
        await user.until(lambda: "Compiles" not in user.screen)
        assert user.app.focused is user.desk.message_box


@pytest.mark.anyio
async def test_keys_work_during_a_compile_and_its_stale_result_is_dropped(server, tmp_path):
    entered, gate = threading.Event(), threading.Event()

    def hold(frame, event, _):
        if frame.f_code is compile_constraint.__code__:
            entered.set()
            gate.wait()

    threading.setprofile(hold)  # stops the real compiler at its door, as a large schema would
    try:
        async with workbench(server.url, tmp_path, (160, 48)) as user:
            user.constrains("regex", "a")
            await user.until(entered.is_set)
            await user.press("ctrl+g", "end", "(")
            await user.sees("a(")
            gate.set()
            await user.until(lambda: "✗" in user.screen or "✓" in user.screen)
            assert "✓" not in user.screen
    finally:
        gate.set()
        threading.setprofile(None)


@pytest.mark.anyio
async def test_files_are_opened_and_saved_and_nothing_is_replaced_unasked(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.json").write_text(SCHEMA)
    async with workbench(server.url, tmp_path / "chats") as user:
        await user.opens("f8", "Open a constraint")
        await user.press("s", "u", "enter")
        await user.sees("su can't be read: No such file", "sum.json")
        await user.confirms("right")
        assert user.desk.panel.constraint == Constraint(kind="schema", text=SCHEMA)

        await user.press("ctrl+g", "space")
        await user.opens("ctrl+s", "Save the constraint")
        await user.press("enter")
        await user.sees("sum.json exists")
        assert (tmp_path / "sum.json").read_text() == SCHEMA
        await user.confirms()
        assert (tmp_path / "sum.json").read_text() == " " + SCHEMA

        await user.opens("f7", "Invoice")
        await user.confirms()
        await user.sees("customer")
        await user.press("ctrl+z")
        assert user.desk.panel.constraint.text == " " + SCHEMA


@pytest.mark.anyio
async def test_the_editor_takes_the_room_that_a_larger_terminal_gives(server, tmp_path):
    async with workbench(server.url, tmp_path, (120, 30), constraint=Constraint(kind="schema", text=SCHEMA)) as user:
        await user.sees("✓ Compiles")
        editor = user.desk.panel.query_one("#edit-schema")
        small = editor.size
        await user.pilot.resize_terminal(200, 60)
        await user.until(lambda: editor.size.height == small.height + 30 and editor.size.width > 2 * small.width)


@pytest.mark.anyio
async def test_a_class_gives_the_schema_and_validates_until_the_schema_is_edited(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "sums.py").write_text(SUMS)
    async with workbench(server.url, tmp_path / "chats", (160, 48)) as user:
        await user.opens("f8", "MODULE:CLASS")
        await user.type("sums:Sum")
        await user.confirms()
        server.says('{"sum": 4}')
        await user.asks()
        await user.sees('"title": "Sum"', 'the class turns this into {"sum": 40}')
        server.says('{"sum": 5}')
        await user.gets_reply("ctrl+r")
        await user.sees("Sum refuses the answer: /sum: Value error, odd")

        (tmp_path / "sums.py").write_text(SUMS.replace("10 *", "1000 *").replace("% 2", "< 0"))
        await user.opens("f8", "MODULE:CLASS")
        await user.type("sums.py:Sum")
        await user.confirms()
        await user.gets_reply("ctrl+r")
        await user.sees('{"sum": 5000}')

        await user.press("ctrl+g", "space")
        assert (await user.gets_reply("ctrl+r")).report.notes == []


@pytest.mark.anyio
async def test_the_header_says_when_a_model_cannot_think(tmp_path):
    with scripted_server(vocabulary(), None) as plain:
        async with workbench(plain.url, tmp_path) as user:
            await user.sees("scripted · can't think")


@pytest.mark.parametrize("name", CLEAN)
def test_a_file_as_windows_saves_it_means_the_same(name, tmp_path):
    clean, saved = tmp_path / name, tmp_path / f"B{name.upper()}"
    clean.write_bytes(CLEAN[name].encode())
    saved.write_bytes(f"\n{CLEAN[name]}\n".replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    one, other = (open_constraint(path, "none") for path in (clean, saved))
    assert FORMS[one.kind].suffix == clean.suffix
    assert compile_constraint(one) == compile_constraint(other)
    assert one.kind == "gbnf" or constraint_argument(one) == constraint_argument(other)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(SCHEMA.encode("utf-16"), "not UTF-8"), ("größe".encode("cp1252"), "not UTF-8"), (b" " * (3 << 20), "over 2 MB")],
    ids=["utf-16", "cp1252", "large"],
)
def test_a_file_that_cannot_be_taken_is_named_with_the_cause(data, cause, tmp_path):
    (path := tmp_path / "a.json").write_bytes(data)
    with pytest.raises(Problem, match=f"a.json is {cause}"):
        open_constraint(path, "none")


@pytest.mark.parametrize(
    ("kind", "text", "place"),
    [
        ("schema", '{"properties": {\n"id": {"type": "string",\n"$ref": "#/nowhere"}}}', "line [23]: .*/properties/id"),
        ("gbnf", 'root ::= "a"\nb ::= (', "line 2, column"),
        ("regex", "ab**", "character 4"),
        ("choice", " \n", "is empty"),
    ],
)
def test_an_error_gives_its_place(kind, text, place):
    with pytest.raises(Problem, match=place):
        compile_constraint(Constraint(kind=kind, text=text))


@pytest.mark.parametrize("outer", ["%s", '{"type": "json_schema", "json_schema": %s}'])
def test_a_schema_in_openais_wrapper_is_the_schema(outer):
    wrapped = Constraint(kind="schema", text=outer % f'{{"name": "sum", "strict": true, "schema": {SCHEMA}}}')
    assert compile_constraint(wrapped) == compile_constraint(Constraint(kind="schema", text=SCHEMA))


def test_every_kind_has_an_example_that_compiles():
    examples = [open_constraint(path, "none") for path in EXAMPLES.iterdir()]
    assert {example.kind for example in examples} == set(FORMS)
    assert all(isinstance(compile_constraint(example), grammars.Grammar) for example in examples)
