"""A class's validators steer: the model is told why its answer was refused, and is asked again."""

import json
import re
from pathlib import Path

import pytest
from pydantic import BaseModel, model_validator

from tests.cli.shop import lines_of
from tests.extraction.office import Office, save
from tests.scripted import Continues
from thinkstrict import AnswerError, connect

QUICK = {"think": False, "schema_in_prompt": False}


class Sum(BaseModel):
    parts: list[int]
    total: int | None

    @model_validator(mode="after")
    def adds_up(self):
        if self.total != sum(self.parts):
            raise ValueError(f"the parts add up to {sum(self.parts)}")
        return self


def learns(words, tokens, slot):
    """Its total is the last part. If that is refused, it takes the message's, unless it is told to be stubborn."""
    prompt = b"".join(words.pieces[token] for token in tokens).rpartition(b"<|im_start|>assistant")[0].decode()
    parts = [int(each) for each in re.findall(r"part (\d+)", prompt)]
    told = re.search(r"add up to (\d+)", prompt)
    total = int(told[1]) if told and "stubborn" not in prompt else parts[-1] if parts else None
    return Continues(json.dumps({"parts": parts, "total": total}))(words, tokens, slot)


@pytest.fixture
def model(server, relay, folder):
    server.backend.script = learns
    with connect(relay.url) as model:
        yield model


def test_ask_asks_again_from_the_cached_prompt_with_the_message(model, relay):
    reply = model.ask(prompt := "Add part 20 and part 22. " + "Take your time. " * 9, Sum, **QUICK)
    assert (reply.value.total, reply.usage.cached_tokens > len(prompt)) == (42, True)
    assert reply.notes == (
        "the model was asked again, since Sum refuses the answer: Value error, the parts add up to 42",
    )
    _, refused, told = relay.bodies[1]["messages"]
    assert (refused["content"], told["source"]) == ('{"parts": [20, 22], "total": 22}', False)


@pytest.mark.parametrize(("repairs", "requests"), [(None, 3), (0, 1), (1, 2)])
def test_repairs_are_bounded(model, relay, repairs, requests):
    with pytest.raises(AnswerError, match="add up to 3"):
        model.ask("Be stubborn: part 1, part 2", Sum, repairs=repairs, **QUICK)
    assert len(relay.bodies) == requests


def test_a_prefill_holds_for_the_repair_and_a_stream_is_not_asked_again(model):
    begun = [{"role": "user", "content": "part 1, part 2"}, {"role": "assistant", "content": '{"parts": '}]
    assert model.ask(begun, Sum, **QUICK).text == '{"parts": [1, 2], "total": 3}'
    with pytest.raises(AnswerError):
        list(model.stream("part 1, part 2", Sum, **QUICK))


@pytest.mark.anyio
async def test_map_and_the_async_forms_ask_again_too(model):
    prompts = ["part 1, part 2", "part 5"]
    assert [each.value.total for each in model.map(prompts, Sum, **QUICK)] == [3, 5]
    assert [each.value.total async for each in model.aio.map(prompts, Sum, **QUICK)] == [3, 5]
    assert (await model.aio.ask(prompts[0], Sum, **QUICK)).value.total == 3


def test_a_repair_that_does_not_fit_the_context_leaves_the_refusal(model):
    with pytest.raises(AnswerError, match="add up to 3"):
        model.ask("part 1, part 2 " + "x" * 3950, Sum, **QUICK)


def test_the_ask_command_prints_only_the_repaired_answer(thinkstrict, model, relay):
    job = "ask", "part 1, part 2", "--schema", f"{__file__}:Sum", "--no-think", "--url", relay.url
    result = thinkstrict(*job)
    assert (result.stdout, "asking again, since" in result.stderr) == ('{"parts": [1, 2], "total": 3}\n', True)
    assert thinkstrict(*job, "--repairs", 0).returncode == 3


class WithFee(Sum):
    @model_validator(mode="after")
    def adds_up(self):
        if self.total != 977:
            raise ValueError("with the fee, the parts add up to 977")
        return self


@pytest.mark.parametrize("grounded", [False, True])
def test_the_message_is_no_evidence_so_a_value_that_is_taken_from_it_is_flagged_or_left_out(model, relay, grounded):
    save({"a.txt": "part 20, part 22"})
    [result] = model.extract("inbox", WithFee, grounded=grounded, **QUICK)
    assert "977" in relay.prompts[-1]
    assert (result.fields["/total"].evidence, result.fields["/parts/0"].evidence.start) == (None, 5)
    assert result.value is None or "total" in result.check
    reply = model.ask("part 20, part 22", WithFee, confidence=True, **QUICK)
    assert (reply.value.total, reply.fields["/total"].evidence, reply.fields["/total"].is_doubtful) == (977, None, True)
    assert not reply.fields["/parts/0"].is_doubtful


def test_a_row_that_is_still_refused_keeps_its_values_until_a_person_puts_it_right(model, relay):
    def run(**options):
        relay.bodies.clear()
        return model.extract("inbox", Sum, output="out.csv", grounded=False, **QUICK | options)[0]

    save({"a.txt": "Be stubborn: part 1, part 2"})
    for requests, repairs in ((2, 1), (0, 1), (3, 2)):
        result = run(repairs=repairs)
        assert (result.value, result.answer, len(relay.bodies)) == (None, {"parts": [1, 2], "total": 2}, requests)
    [line] = lines_of(Path("out.csv.jsonl").read_text())
    assert ("answer" in line, line["kept"], "add up to 3" in line["error"]) == (False, result.answer, True)
    table = Path("out.csv").read_text()
    assert re.search(r'"\[1, 2\]",2,.*add up to 3', table)
    Path("out.csv").write_text(table.replace(']",2,', ']",3,'))
    assert (run().value.total, Office(None, "out.csv").column("error")[0]) == (3, None)


def test_a_refused_row_is_asked_again_once_the_validator_would_take_it(model):
    class Strict(BaseModel):
        total: int

        @model_validator(mode="after")
        def is_allowed(self):
            assert allowed
            return self

    for allowed in (False, True):
        [result] = model.batch(
            [{"a": "part 1"}], Strict, prompt="{a}", output="out.jsonl", prefill='{"total": 1', **QUICK
        )
        assert (result.error is None) == allowed


def test_a_long_document_keeps_what_its_other_parts_gave_when_one_fails(model, relay):
    save({"a.txt": "part 1\n" + "Nothing here.\n" * 500 + "The end, part 2"})
    relay.fault = lambda body: 413 if "The end" in body["messages"][0]["content"] else None
    [result] = model.extract("inbox", Sum, output="out.csv", **QUICK)
    assert (result.value, result.answer, result.error[:12]) == (None, {"parts": [1], "total": 1}, "part 3 of 3:")
    relay.fail_first()
    [result] = model.extract("inbox", Sum, output="out.csv", **QUICK)
    assert (result.answer["parts"], "add up to 3" in result.error) == ([1, 2], True)
