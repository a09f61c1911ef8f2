from dataclasses import replace

import pytest

from grammars import compile_gbnf
from tests.scripted import END, THINK, Bench, Continues, Says, ScriptedBackend, Spelled, job, run, tagged
from tests.vocabularies import vocabulary
from thinkstrict.engine.protocol.job import ThoughtSpec
from thinkstrict.engine.worker.decoding.thought import thought_limit

YES_NO = compile_gbnf('root ::= "yes" | "no"')


def test_the_grammar_binds_the_answer_and_not_the_thought():
    outcome = run(tagged(), Says("Hm, {maybe}.\n", "</think>", "no"), thinking=THINK, grammar=YES_NO)
    assert (outcome.thought, outcome.answer) == ("Hm, {maybe}.", "no")
    assert (outcome.end.finish_reason, outcome.end.thought_ended_by) == ("stop", "model")


def test_end_of_text_in_the_thought_closes_it():
    backend = ScriptedBackend(tagged(), Says("Hm", END, "no"))
    [outcome] = Bench(backend).run(job(thinking=THINK, grammar=YES_NO))
    assert (outcome.thought, outcome.answer, outcome.end.thought_ended_by) == ("Hm", "no", "end_of_text")
    assert "Hm\n</think>\n\nn" in backend.text()


def test_an_unconstrained_answer_is_not_left_empty():
    outcome = run(tagged(), Says("Hm", "</think>", END), thinking=THINK)
    assert outcome.answer.strip()


def test_a_tag_of_several_tokens_closes_and_shows_nowhere():
    outcome = run(
        vocabulary(("</", "think")), Says("a </t b", "</", "think", ">", "yes"), thinking=THINK, grammar=YES_NO
    )
    assert (outcome.thought, outcome.answer) == ("a </t b", "yes")


@pytest.mark.parametrize("straddling", [">y", ">\n\n", ">é".encode()[:-1]])
def test_a_token_that_runs_past_the_tag_is_cut_at_the_tag(straddling):
    backend = ScriptedBackend(vocabulary((".<", straddling)), Says("ok", ".<", "/think", straddling, "yes"))
    [outcome] = Bench(backend).run(job(thinking=THINK, grammar=YES_NO))
    assert (outcome.thought, outcome.answer) == ("ok.", "yes")
    assert "ok.</think>\n\nye" in backend.text()


def test_a_spelled_out_tag_stays_in_the_thought_where_the_tag_is_one_token():
    outcome = run(tagged(), Says(Spelled("</think>"), " ends it", "</think>", "yes"), thinking=THINK, grammar=YES_NO)
    assert (outcome.thought, outcome.answer) == ("</think> ends it", "yes")


def test_a_spent_budget_closes_the_thought():
    outcome = run(tagged(), Says("x" * 100), thinking=replace(THINK, budget=5), grammar=YES_NO)
    assert (outcome.thought, outcome.end.thought_ended_by, outcome.end.usage.thought_tokens) == ("xxxxx", "budget", 5)
    assert outcome.answer in ("yes", "no")


def test_a_budget_that_ends_inside_a_character_drops_the_half():
    outcome = run(tagged(), Says("é🌿"), thinking=replace(THINK, budget=4), grammar=YES_NO)
    assert (outcome.thought, outcome.end.finish_reason) == ("é", "stop")


@pytest.mark.parametrize("words", [tagged(), vocabulary()])
@pytest.mark.parametrize("grammar", [None, compile_gbnf("root ::= [ -~]{20}")])
@pytest.mark.parametrize("tag", ["</think>", Spelled("</think>")])
def test_no_tag_reaches_the_answer_after_a_forced_close(words, grammar, tag):
    outcome = run(words, Says("abcdef", tag, "so twelve it is"), thinking=replace(THINK, budget=2), grammar=grammar)
    assert "</think>" not in outcome.answer
    assert "so t" in outcome.answer


def test_a_grammar_may_still_demand_the_tags_letters():
    outcome = run(
        tagged(), Says("xxxx"), thinking=replace(THINK, budget=2), grammar=compile_gbnf('root ::= "</think>"')
    )
    assert outcome.answer == "</think>"


def test_stop_strings_leave_the_thought_alone():
    outcome = run(tagged(), Says("a goat", "</think>", "12 goat legs"), thinking=THINK, stop=("goat",))
    assert (outcome.thought, outcome.answer, outcome.end.stop) == ("a goat", "12 ", "goat")


@pytest.mark.parametrize("max_tokens", [1, 2, 3, 9, 64])
def test_every_max_tokens_leaves_half_for_the_answer(max_tokens):
    outcome = run(tagged(), Says("x" * 100), thinking=THINK, max_tokens=max_tokens)
    assert (len(outcome.thought), len(outcome.answer)) == (max_tokens // 2, (max_tokens + 1) // 2)
    assert outcome.end.finish_reason == "length"


@pytest.mark.parametrize(
    ("budget", "default", "max_tokens", "limit"),
    [(None, None, 8000, 6976), (3000, None, 3500, 3000), (64, None, 64, 32), (None, 2048, 2100, 1076), (0, 9, 99, 0)],
)
def test_the_limit_on_a_thought(budget, default, max_tokens, limit):
    assert thought_limit(ThoughtSpec("</think>", budget=budget, default_budget=default), max_tokens) == limit


def test_a_thought_ends_on_request():
    bench = Bench(ScriptedBackend(tagged(), Says("x" * 100)))
    outcome = bench.submit(job(thinking=THINK, grammar=YES_NO))
    bench.step(3)
    bench.scheduler.answer_now(0)
    bench.run()
    assert (outcome.thought, outcome.end.thought_ended_by, outcome.end.finish_reason) == ("xxx", "request", "stop")


def test_a_prefilled_thought_is_continued_with_its_join_healed():
    backend = ScriptedBackend(tagged("e.", "twelve"), Continues("It is twelve.</think>\n\nyes"))
    [outcome] = Bench(backend).run(job(thinking=replace(THINK, prefill="It is t"), grammar=YES_NO))
    assert (outcome.thought, outcome.answer) == ("welve.", "yes")
    assert backend.vocabulary.spell(b"twelve")[0] in backend.tokens()
