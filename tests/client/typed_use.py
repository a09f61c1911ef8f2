"""What a type checker makes of `value`. mypy checks this file with the source, and nothing runs it."""

import re
from typing import Any, Literal, assert_type

from pydantic import BaseModel

import grammars
import thinkstrict


class Stock(BaseModel):
    left: int


async def use(model: thinkstrict.Model) -> None:
    assert_type(model.ask("?").value, str)
    assert_type(model.ask("?", Stock, budget=64).value, Stock)
    assert_type(model.ask("?", int).value, int)
    assert_type(model.ask("?", list[Stock]).value, list[Stock])
    assert_type(model.ask("?", Literal["yes", "no"]).value, Literal["yes", "no"])
    assert_type(model.ask("?", Stock | None).value, Stock | None)
    assert_type(model.ask("?", {"type": "integer"}).value, Any)
    assert_type(model.ask("?", re.compile("a+")).value, str)
    assert_type(model.ask([{"role": "user", "content": "?"}], grammars.compile_regex("a+")).value, str)
    assert_type(next(model.stream("?", Stock)).reply, thinkstrict.Reply[Stock] | None)
    assert_type(next(model.map(["?"], Stock)).value, Stock)
    assert_type(next(model.map(["?"], Stock, return_exceptions=True)), thinkstrict.Reply[Stock] | thinkstrict.Error)
    assert_type((await model.aio.ask("?", Stock)).value, Stock)
    assert_type(model.extract("inbox", Stock, output="a.xlsx", redo=True)[0].value, Stock | None)
    assert_type(model.batch([{"text": "?"}], int, prompt="{text}"), thinkstrict.Results[int])
    assert_type(model.batch("rows.csv", thinkstrict.fields("a"), prompt="{text}"), thinkstrict.Results[Any])
    assert_type(await model.aio.extract(["a.pdf", "b.pdf"], Stock), thinkstrict.Results[Stock])
    assert_type(model.evaluate([("?", {"left": 1})], Stock, precision=0.9).threshold, float | None)
    assert_type(await model.aio.evaluate("labels.csv", Stock), thinkstrict.Evaluation)
    async for result in model.aio.batch("rows.csv", Stock, prompt="{text}"):
        assert_type(result, thinkstrict.Result[Stock])
    async for part in model.aio.stream("?", Stock):
        assert_type(part.reply, thinkstrict.Reply[Stock] | None)
    async for reply in model.aio.map(["?"], Stock):
        assert_type(reply.value, Stock)
