"""`settle`, on scripted logits."""

import json

import numpy as np
import pytest

import thinkstrict
from tests.scripted import OPENS_THOUGHT, Bench, Continues, ScriptedBackend, babbles, tagged
from tests.servers import chunks, eventually, scripted_server
from thinkstrict.engine.worker.settling.loops import is_looping
from thinkstrict.prompt.call_format import OURS
from thinkstrict.prompt.prompter import Prompter
from thinkstrict.server.dialects.chat import ChatBody

SUM = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
STEPS = "".join(f"Step {n} is {n * n}.\n" for n in range(14))
THOUGHT = f"{STEPS}Got it.\n{STEPS.replace('Step', 'Check')}{STEPS.replace('Step', 'Again')}Done."
WORDS = tagged()


class Ponders:
    """Is torn between its guesses until its thought has the clue, and is then sure of the answer."""

    def __init__(self, form='{"sum": @}', thought=THOUGHT, clue="Got it.", guesses="1234"):
        self.thinks, self.clue = Continues(f"<think>\n{thought}\n</think>"), clue.encode()
        self.sure, *self.guesses = (Continues(form.replace("@", each), after="</think>\n\n") for each in "7" + guesses)

    def __call__(self, words, tokens, slot):
        thought, closed, _ = b"".join(words.pieces[token] for token in tokens).partition(b"</think>")
        scripts = [self.thinks] if not closed else [self.sure] if self.clue in thought else self.guesses
        return np.max([each(words, tokens, slot) for each in scripts], axis=0)


@pytest.fixture(scope="module")
def _server():
    with scripted_server(WORDS, None, template=OPENS_THOUGHT, chunk=4096, context=1 << 14) as server:
        yield server


@pytest.fixture
def server(_server):
    _server.backend.script, _server.backend.costs = Ponders(), None
    return _server


def ask(server, messages="Add them.", **fields):
    return server.chat(messages, **{"temperature": 0, "settle": True, "echo": True} | fields)


def planned(backend, **fields):
    body = {"messages": [{"role": "user", "content": "Add them."}], "json_schema": SUM, "settle": True} | fields
    return Prompter(backend.info).plan(ChatBody.read(body).read_asks().asks[0]).job


CALL = {"tools": [{"type": "function", "function": {"name": "add", "parameters": SUM}}], "tool_choice": "required"}
BEGUN = [{"role": "user", "content": "Add them."}, {"role": "assistant", "content": '{"sum"'}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("form", "fields", "answer"),
    [
        ('{"sum": @}', {"json_schema": SUM}, '{"sum": 7}'),
        ('{"sum": @}', {"json_schema": SUM, "messages": BEGUN, "think": True}, '{"sum": 7}'),
        ('"@"', {"guided_choice": list("12347")}, "7"),
        ("@ cm", {"regex": r"\d cm"}, "7 cm"),
        (OURS.write([("add", '{"sum": @}')]), CALL, '{"sum": 7}'),
    ],
)
def test_the_thought_ends_soon_after_the_answer_is_known_and_not_while_guesses_repeat(
    server, form, fields, answer, stream
):
    server.backend.script = Ponders(form)
    reply = ask(server, stream=stream, **fields)
    assert (reply["content"] or reply["tool_calls"][0]["function"]["arguments"]) == answer
    assert (reply["thinkstrict"]["thought_ended_by"], reply["thinkstrict"]["ignored"]) == ("settled", [])
    assert THOUGHT.startswith(reply["reasoning_content"])
    assert "Got it." in reply["reasoning_content"] and "Done." not in reply["reasoning_content"]


def test_plain_fields_need_no_thought(server):
    server.backend.script = Ponders(guesses="7")
    reply = ask(server, "The sum is 7.", json_schema=SUM)
    assert (reply["content"], reply["usage"]["completion_tokens_details"]["reasoning_tokens"]) == ('{"sum": 7}', 0)


def test_the_winning_trial_is_not_generated_again(server):
    server.backend.passes.clear()
    ask(server, json_schema=SUM)
    given = [token for spans in server.backend.passes for span in spans for token in span.tokens]
    assert b"".join(WORDS.pieces[token] for token in given).count(b'"sum": 7') == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("drafts", [False, True])
def test_trials_change_neither_the_thought_nor_the_answer_that_follows_it(seed, drafts):
    def script(words, tokens, slot):
        logits = babbles(words, tokens, slot)
        logits[words.spell(b"\n")] += 5
        logits[[words.end, words.specials["</think>"]]] = -9
        return logits

    backend = ScriptedBackend(WORDS, script, template=OPENS_THOUGHT)
    schema = {"type": "array", "items": {"enum": [*range(9)]}, "minItems": 3, "maxItems": 3, "uniqueItems": True}
    fields = {"json_schema": schema, "seed": seed, "temperature": 1, "reasoning_budget_tokens": 400}
    jobs = [planned(backend, settle=each, **fields) for each in (False, True)]
    plain, tried = Bench(backend.drafting() if drafts else backend).run(*jobs)
    assert tried.end.usage.trials > 1
    assert (tried.thought, tried.answer) == (plain.thought, plain.answer)


def test_the_last_trial_is_the_draft_of_the_next():
    backend = ScriptedBackend(WORDS, Ponders('{"sum": @, "unit": "kilometres a second"}'), template=OPENS_THOUGHT)
    schema = SUM | {"properties": SUM["properties"] | {"unit": {"type": "string"}}}
    Bench(backend.drafting()).run(planned(backend, json_schema=schema, temperature=0))
    texts = [b"".join(WORDS.pieces[token] for token in spans[0].tokens) for spans in backend.passes]
    assert any(b"metres a" in each for each in texts)


def test_a_cut_thought_whose_answer_has_not_settled_says_so(server):
    server.backend.script = Ponders(guesses="1112")
    report = ask(server, "1 or 2?", json_schema=SUM, reasoning_budget_tokens=30, confidence=True)["thinkstrict"]
    assert (report["thought_ended_by"], report["fields"]["/sum"]["confidence"]) == ("budget", 0.3)
    assert "before its answer had settled" in report["notes"][0]


def test_a_cut_thought_whose_answer_has_settled_has_no_warning(server):
    server.backend.script = Ponders(thought="Got it, " + "and so on, " * 5)
    server.backend.script.clue = b"Got it"
    report = ask(server, json_schema=SUM, reasoning_budget_tokens=20)["thinkstrict"]
    assert (report["thought_ended_by"], report["notes"]) == ("budget", [])


def test_a_thought_in_a_loop_is_ended(server):
    server.backend.script = Ponders(thought=STEPS + "Wait, is that so? " * 200)
    reply = ask(server, json_schema=SUM)
    assert (reply["thinkstrict"]["thought_ended_by"], reply["finish_reason"]) == ("loop", "stop")
    assert reply["reasoning_content"].count("Wait") < 15


@pytest.mark.parametrize(
    ("tokens", "loops"),
    [([*range(200)] * 2, False), ([*range(200)] * 3, True), ([1, 2] * 20, False), ([9, *[1, 2] * 64], True)],
)
def test_a_loop_is_long_and_goes_round_three_times(tokens, loops):
    assert is_looping(tokens) is loops


@pytest.mark.parametrize(
    "fields", [{}, {"grammar": 'root ::= "7"'}, {"json_schema": SUM, "think": False}, CALL | {"tool_choice": "auto"}]
)
def test_with_nothing_to_judge_it_is_ignored(server, fields):
    assert ask(server, max_tokens=40, **fields)["thinkstrict"]["ignored"] == ["settle"]


def test_a_trial_that_composes_text_is_given_up_early():
    backend = ScriptedBackend(WORDS, babbles, template=OPENS_THOUGHT)
    bench = Bench(backend)
    outcome = bench.submit(planned(backend, json_schema={"type": "string", "minLength": 300}, temperature=0))
    bench.step(40)
    assert outcome.thought


def test_answer_now_makes_the_running_trial_the_answer():
    backend = ScriptedBackend(WORDS, Ponders(), template=OPENS_THOUGHT, chunk=4096)
    bench = Bench(backend)
    outcome = bench.submit(planned(backend, temperature=0))
    bench.step(3)
    bench.scheduler.answer_now(0)
    bench.run()
    assert (outcome.thought, outcome.answer, outcome.end.thought_ended_by) == ("", '{"sum": 1}', "request")


@pytest.mark.parametrize(
    ("own", "fields", "settles"),
    [
        (None, {}, True),
        (None, {"settle": False}, False),
        (None, {"reasoning_budget_tokens": 99}, False),
        (None, {"reasoning_effort": "high"}, False),
        (None, {"reasoning_effort": "high", "settle": True}, True),
        (True, {"reasoning_budget_tokens": 99}, True),
        (True, {"settle": False}, False),
        (False, {}, False),
    ],
)
def test_a_request_with_no_budget_or_effort_settles_unless_it_or_the_model_says_otherwise(own, fields, settles):
    prompter = Prompter(ScriptedBackend(WORDS, None, template=OPENS_THOUGHT).info, budget=2048, settle=own)
    body = {"messages": [{"role": "user", "content": "?"}], "json_schema": SUM} | fields
    assert prompter.plan(ChatBody.read(body).read_asks().asks[0]).job.thinking.settle == settles


def test_a_reply_that_settled_before_any_thought_still_has_the_place_for_one(server):
    server.backend.script = Ponders(clue="")
    fields = {"json_schema": SUM, "settle": True}
    assert server.post(**fields).json()["choices"][0]["message"]["reasoning_content"] == ""
    blocks = server.post(route="/v1/messages", thinking={"type": "adaptive"}, **fields).json()["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text"]
    with server.openai.responses.stream(model="any", input="Add them.", extra_body=fields) as stream:
        assert [item.content[0].text for item in stream.get_final_response().output] == ["", '{"sum": 7}']


def test_trials_are_streamed_and_counted(server):
    def counts():
        lines = server.http.get("/metrics").text.splitlines()
        names = ("thinkstrict_trials_total ", "thinkstrict_settled_thoughts_total ")
        return np.array([float(line.split()[1]) for line in lines if line.startswith(names)])

    before = counts()
    with thinkstrict.connect(server.url) as model:
        parts = list(model.stream("Add them.", SUM, settle=True, temperature=0))
    trials = [part.trial for part in parts if part.trial]
    assert json.loads(trials[0].text) == {"sum": 1} and trials[0].confidence < 0.5
    eventually(lambda: list(counts() - before) == [len(trials) + 1, 1])
    hidden = chunks(server.post("Add them.", json_schema=SUM, settle=True, stream=True, include_reasoning=False))
    assert not any("trial" in choice for chunk in hidden for choice in chunk["choices"])
