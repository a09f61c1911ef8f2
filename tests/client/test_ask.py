import dataclasses
import enum
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator
from typing_extensions import TypedDict

import grammars
import thinkstrict
from tests.cli.relay import CUT, Relay
from tests.cli.shop import ITEM
from tests.scripted import Continues
from thinkstrict.prompt.call_format import OURS


class Item(BaseModel):
    item: str

    @field_validator("item")
    @classmethod
    def in_stock(cls, item):
        if item == "desk":
            raise ValueError("not in stock")
        return item.upper()


@dataclasses.dataclass
class Plain:
    item: str


class Typed(TypedDict):
    item: str


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


def test_a_thought_is_followed_by_the_value_that_the_validators_returned(model):
    reply = model.ask("lamp", Item)
    assert (reply.thought, reply.text, reply.value.item) == ("Hm.", '{"item": "lamp"}', "LAMP")
    assert (reply.model, reply.finish_reason, reply.notes, reply.calls) == ("scripted", "stop", (), ())
    assert reply.usage.thought_tokens > 0 < reply.usage.answer_tokens < reply.usage.prompt_tokens


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        (None, "Any text.", "Any text."),
        (int, "42", 42),
        (Literal["yes", "no"], '"no"', "no"),
        (Colour, '"blue"', Colour.BLUE),
        (Plain, '{"item": "a"}', Plain("a")),
        (list[Typed], '[{"item": "a"}]', [{"item": "a"}]),
        (int | None, "null", None),
        (ITEM, '{"item": "a"}', {"item": "a"}),
        (re.compile("ab+", re.IGNORECASE), "aBB", "aBB"),
        (grammars.compile_choice(["up", "down"]), "down", "down"),
        (grammars.compile_schema({"type": "boolean"}), "true", "true"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_each_kind_of_schema_gives_its_kind_of_value(model, server, schema, written, value):
    server.backend.script = Continues(written)
    assert model.ask("hi", schema, think=False).value == value


def test_a_grammars_residual_keywords_hold(model, server):
    server.backend.script = Continues('["a", "a"]', '["a", "b"]')
    distinct = {"type": "array", "uniqueItems": True, "minItems": 2}
    assert model.ask("hi", grammars.compile_schema(distinct), think=False).value == '["a", "b"]'
    with pytest.raises(thinkstrict.AnswerError, match="uniqueItems"):
        model.ask("hi", grammars.compile_schema(distinct, whitespace="flexible"), think=False)


def test_a_prefill_is_part_of_the_text_and_of_the_value(model):
    reply = model.ask("lamp", Item, prefill='{"item": "la', think=True)
    assert (reply.thought, reply.text, reply.value.item) == ("Hm.", '{"item": "lamp"}', "LAMP")
    begun = [{"role": "user", "content": "lamp"}, {"role": "assistant", "content": '{"item": '}]
    assert model.ask(begun, Item).text == '{"item": "lamp"}'


def test_a_call_is_parsed_and_its_message_carries_the_conversation_on(model, server):
    tools = [{"type": "function", "function": {"name": "find", "parameters": ITEM}}]
    server.backend.script = Continues(OURS.write([("find", '{"item": "lamp"}')]))
    messages = [{"role": "user", "content": "Where?"}]
    reply = model.ask(messages, int, tools=tools, think=False)
    assert (reply.value, reply.calls[0].name, reply.calls[0].arguments) == (None, "find", {"item": "lamp"})

    server.backend.script = Continues("7")
    messages += [reply.message, {"role": "tool", "tool_call_id": reply.calls[0].id, "content": "aisle 7"}]
    assert model.ask(messages, int, tools=tools, think=False).value == 7
    assert '"arguments": {"item": "lamp"}' in server.backend.text()


def test_a_cut_or_refused_answer_raises_with_the_reply(model):
    with pytest.raises(thinkstrict.AnswerError, match="cut short") as cut:
        model.ask("a long lamp", Item, think=False, max_tokens=12)
    assert (cut.value.reply.text, cut.value.reply.finish_reason) == ('{"item": "a ', "length")
    with pytest.raises(thinkstrict.AnswerError, match="/item: Value error, not in stock") as refused:
        model.ask("desk", Item)
    assert pickle.loads(pickle.dumps(refused.value)).reply.thought == "Hm."
    with pytest.raises(thinkstrict.AnswerError, match="uniqueItems") as unmet:
        model.ask("hi", {"type": "array", "uniqueItems": True}, prefill="[1, 1, ", think=True)
    assert unmet.value.reply.thought == "Hm."


def test_an_option_that_had_no_effect_is_named_as_it_was_given(model):
    assert model.ask("lamp", think=False, budget=5).notes == ("budget had no effect",)


@pytest.mark.parametrize(
    ("prompt", "schema", "options", "start"),
    [
        ("hi", None, {"temprature": 0}, "temprature is not an option; did you mean temperature"),
        ("hi", None, {"budget": "many"}, "budget: "),
        ("hi", None, {"budget": -5}, "budget: "),
        ("hi", None, {"top_p": 7}, "top_p: "),
        ("hi", None, {"tools": [{"function": {}}]}, "tools[0]: "),
        ("hi", None, {"choice": []}, "choice: "),
        ("hi", None, {"regex": "(a"}, "regex: "),
        ("hi", int, {"regex": "a"}, "schema and regex are different constraints"),
        ("hi", int, {"prefill": "x"}, "prefill: "),
        ("hi", "a+", {}, "schema must be a type"),
        ("hi", Item(item="a"), {}, "schema must be a type"),
        ("hi", {"type": "strng"}, {}, "schema: "),
        ("hi", {"const": object()}, {}, "schema can't be sent"),
        (" ", None, {}, "prompt is empty"),
        (None, None, {}, "prompt must be"),
        ("\ud800", None, {}, "prompt can't be sent"),
        (["a", "b"], None, {}, "prompt: each message must be a dict"),
        ([{"role": "robot"}], None, {}, "prompt[0].role: "),
    ],
)
def test_a_wrong_argument_is_named(model, prompt, schema, options, start):
    with pytest.raises(thinkstrict.ArgumentError) as raised:
        model.ask(prompt, schema, **options)
    assert str(raised.value).startswith(start)


def test_threads_ask_at_once_and_a_validator_may_ask_too(model):
    class Nested(BaseModel):
        item: str

        @field_validator("item")
        @classmethod
        def asked_again(cls, item):
            return model.ask(f"{item}!").text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: model.ask(str(n), Nested).value.item, range(8))) == [f"{n}!" for n in range(8)]


@pytest.mark.anyio
async def test_both_kinds_of_ask_work_inside_a_running_event_loop(model):
    assert model.ask("lamp", Item).value == (await model.aio.ask("lamp", Item)).value


def test_a_reply_that_broke_off_is_asked_again_from_its_start(server):
    with Relay(server.url) as relay, thinkstrict.connect(relay.url) as model:
        relay.fail_first(CUT)
        assert (model.ask("lamp").text, len(relay.bodies)) == ("lamp", 2)


def test_the_model_says_what_it_is(model):
    assert (model.name, model.slots, [(each.name, each.thinks) for each in model.models()]) == (
        "scripted",
        4,
        [("scripted", True)],
    )


def test_an_option_needs_more_confidence_than_another_value_to_go_unchecked():
    assert not thinkstrict.Field(0.9).is_doubtful
    assert thinkstrict.Field(0.9, probabilities={"bill": 0.9, "credit": 0.1}).is_doubtful
