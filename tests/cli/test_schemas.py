import json
from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from tests.cli.shop import ITEM, lines_of
from tests.scripted import Continues
from tests.vocabularies import admits

CLASS = """
from pydantic import BaseModel, field_validator

print("loading")

class Item(BaseModel):
    item: str

    @field_validator("item")
    @classmethod
    def in_stock(cls, item):
        if item != {"lamp": "lamp", "desk": "lamp"}[item]:
            raise ValueError("not in stock")
        return item
"""
PRICES = """
from decimal import Decimal
from typing import Annotated
from pydantic import AfterValidator, BaseModel, Field

class Price(BaseModel):
    name: Annotated[str, Field(alias="itemName"), AfterValidator(lambda name: name.strip().upper())]
    price: Decimal
    weight: float
    currency: str = "EUR"
"""


@pytest.fixture
def stock(folder):
    (folder / "app").mkdir()
    (folder / "app/__init__.py").touch()
    (folder / "app/models.py").write_text("from .stock import Item")
    (folder / "app/stock.py").write_text(CLASS)


@pytest.mark.parametrize("name", ["app.models:Item", "app/models.py:Item"])
def test_a_class_is_found_by_its_module_or_its_file(thinkstrict, stock, name):
    assert thinkstrict("grammar", name).stdout == thinkstrict("grammar", "item.json").stdout != ""


def test_the_class_validates_the_answer_of_ask(thinkstrict, stock, server):
    options = "--schema", "app.models:Item", "--url", server.url
    assert thinkstrict("ask", "lamp", *options).stdout == '{"item": "lamp"}\n'
    refused = thinkstrict("ask", "desk", *options)
    assert (refused.returncode, refused.stdout) == (3, "")
    assert "Item refuses the answer: /item: Value error, not in stock" in refused.stderr


def test_ask_and_batch_print_what_the_validators_returned(thinkstrict, folder, server):
    (folder / "prices.py").write_text(PRICES)
    server.backend.script = Continues('{"itemName": " lamp ", "price": 19.90, "weight": 2}')
    options = "--schema", "prices:Price", "--url", server.url, "--no-think"
    validated = '{"itemName": "LAMP", "price": 19.90, "weight": 2, "currency": "EUR"}'
    assert thinkstrict("ask", "lamp", *options).stdout == f"{validated}\n"
    assert f'"answer": {validated}' in thinkstrict("batch", "-", *options, "--prompt", "{a}", stdin=b"a\nb").stdout


def test_the_class_validates_each_row_of_a_batch(thinkstrict, stock, server):
    options = "--schema", "app.models:Item", "--url", server.url, "--prompt", "{text}"
    refused, broken, good = lines_of(thinkstrict("batch", "-", *options, stdin=b"text\ndesk\nsofa\nlamp").stdout)
    assert ("not in stock" in refused["error"], refused["text"]) == (True, '{"item": "desk"}')
    assert "KeyError('sofa')" in broken["error"]
    assert good["answer"] == {"item": "lamp"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:Item", "No module named 'nowhere'"),
        ("app.models:Other", "has no attribute 'Other'"),
        ("nowhere.py:Item", "there is no file"),
        ("app/models.py", "name the class too"),
    ],
)
def test_a_class_that_is_not_there_is_named(thinkstrict, stock, name, message):
    result = thinkstrict("grammar", name)
    assert result.returncode == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff\r\n" + json.dumps(ITEM, indent="\t").replace("\n", "\r\n"),
        json.dumps({"name": "item", "strict": True, "schema": ITEM}),
        json.dumps({"type": "json_schema", "json_schema": {"name": "item", "schema": ITEM}}),
    ],
)
def test_a_schema_as_people_save_it_gives_the_same_grammar(thinkstrict, saved):
    assert thinkstrict("grammar", "-", stdin=saved.encode()).stdout == thinkstrict("grammar", "item.json").stdout != ""


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b'{\n"type": "string",\n}', "a comma after the last item"),
        (b'{\n// text\n"type": "string"}', "line 2, column 1: not JSON (JSON has no comments)"),
        (b'{"type": "string", "type": "number"}', "'type' is given twice"),
        ('{"type": "string"}'.encode("utf-16"), "not UTF-8"),
        (b"null", "not a schema"),
        (b"", "it is empty"),
    ],
)
def test_a_faulty_schema_gets_a_message_with_the_cause(thinkstrict, saved, message):
    result = thinkstrict("grammar", "-", stdin=saved)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_residual_keywords_go_to_stderr_and_think_admits_a_thought(thinkstrict):
    result = thinkstrict("grammar", "-", "--think", stdin=b'{"type": "array", "uniqueItems": true}')
    assert "not in the GBNF: uniqueItems" in result.stderr
    assert admits(result.stdout, "<think>Hm.</think>[1]")


@pytest.mark.parametrize("command", [("ask", "lamp"), ("batch", "-", "--prompt", "{a}"), ("extract", "a.txt")])
def test_an_example_in_place_of_a_schema_stops_every_command(thinkstrict, folder, server, command):
    (folder / "a.txt").write_text("lamp")
    (folder / "example.json").write_text('{"name": "string", "age": "integer"}')
    result = thinkstrict(*command, "--schema", "example.json", "--url", server.url, stdin=b"a\nb")
    assert (result.returncode, result.stdout) == (1, "")
    assert '"age": {"type": "integer"}' in result.stderr


AMOUNTS = """
from decimal import Decimal
from typing import Annotated
from pydantic import AfterValidator, BaseModel

class Amounts(BaseModel):
    rate: Decimal
    price: Decimal
    rounded: Annotated[Decimal, AfterValidator(lambda amount: round(amount, 2))]
    fee: Decimal = Decimal("1.50")
"""


def test_a_decimal_keeps_its_digits_in_what_is_printed_and_in_tables(thinkstrict, folder, server):
    (folder / "amounts.py").write_text(AMOUNTS)
    (folder / "a.txt").write_text("0.1234567890123456789 and 19.90 and 2.5")
    server.backend.script = Continues('{"rate": 0.1234567890123456789, "price": 19.90, "rounded": 2.5}')
    options = "--schema", "amounts:Amounts", "--url", server.url, "--no-think"
    printed = '{"rate": 0.1234567890123456789, "price": 19.90, "rounded": 2.50, "fee": 1.50}\n'
    assert thinkstrict("ask", "lamp", *options).stdout == printed
    thinkstrict("batch", "-", *options, "--prompt", "{a}", "--output", "batch.csv", stdin=b"a\nb")
    thinkstrict("extract", "a.txt", *options, "--output", "extract.csv")
    for name in ("batch.csv", "extract.csv"):
        assert ",0.1234567890123456789,19.90,2.50,1.50," in (folder / name).read_text()


def test_a_class_is_the_same_job_as_pydantics_own_schema_for_it(thinkstrict, folder, server):
    (folder / "amounts.py").write_text("from decimal import Decimal\nAmount = Decimal")
    (folder / "amount.json").write_text(json.dumps(TypeAdapter(Decimal).json_schema()))
    server.backend.script = Continues("19.90")
    job = "batch", "-", "--prompt", "{a}", "--url", server.url, "--no-think", "--output", "out.jsonl", "--schema"
    thinkstrict(*job, "amount.json", stdin=b"a\nb")
    assert "has 1 of the 2 rows already" in thinkstrict(*job, "amounts:Amount", stdin=b"a\nb\nc").stderr
