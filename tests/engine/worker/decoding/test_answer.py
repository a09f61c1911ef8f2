import json
import math

import pytest

from grammars import compile_gbnf, compile_schema
from tests.scripted import END, THINK, Bench, Continues, Says, ScriptedBackend, babbles, job, run, tagged
from thinkstrict.engine.protocol.events import Answer, Failed

TEXT = compile_schema({"type": "string", "maxLength": 12})
LEGS = compile_schema({"type": "object", "properties": {"legs": {"type": "integer"}}, "required": ["legs"]})
DIGIT = {"type": "integer", "minimum": 0, "maximum": 9}


@pytest.mark.parametrize("grammar", [None, TEXT])
def test_a_character_split_across_tokens_arrives_whole(grammar):
    outcome = run(tagged(), Says('"é🌿"'), grammar=grammar)
    assert [event.text for event in outcome.events if isinstance(event, Answer)] == ['"', "é", "🌿", '"']


@pytest.mark.parametrize("bad", [b"\xe0\x81\x81", b"\xf0\x80\x81\x81", b"\xed\xa0\x80", b"\x80", b"a\0b"])
def test_invalid_utf8_never_enters_a_constrained_answer(bad):
    outcome = run(tagged(bad), Says('"', bad, '"'), grammar=TEXT)
    assert outcome.end.finish_reason == "stop"
    assert "\ufffd" not in json.loads(outcome.answer)


@pytest.mark.parametrize("token", ["<|im_start|>", "<think>", END])
def test_control_tokens_and_tags_do_not_pass_as_a_strings_text(token):
    outcome = run(tagged(), Says("</think>", '"', token, '"'), grammar=TEXT, thinking=THINK)
    assert "<" not in json.loads(outcome.answer)


def test_a_whole_answer_ends_without_another_pass_even_at_max_tokens():
    backend = ScriptedBackend(tagged(), Says("nooo"))
    [outcome] = Bench(backend).run(job(grammar=compile_gbnf('root ::= "yes" | "no"'), max_tokens=2))
    assert (outcome.answer, outcome.end.finish_reason) == ("no", "stop")
    assert len(backend.passes) <= 2


def test_an_answer_that_is_cut_short_is_not_a_stop():
    outcome = run(tagged(), Says('{"legs": 12}'), grammar=LEGS, max_tokens=5)
    assert (outcome.answer, outcome.end.finish_reason) == ('{"leg', "length")


def test_text_that_only_began_like_a_stop_string_is_kept():
    assert run(tagged(), Says("a ST b STO"), stop=("STOP",)).answer == "a ST b STO"


def test_a_prefills_join_is_healed():
    words = tagged('":')
    backend = ScriptedBackend(words, Continues('{"legs": 12}'))
    [outcome] = Bench(backend).run(job(grammar=LEGS, prefill='{"legs"'))
    assert outcome.answer == ": 12}"
    assert words.spell(b'":')[0] in backend.tokens()


def test_one_token_is_enough_to_get_past_a_prefill():
    assert run(tagged(), Continues("abcd"), prefill="abc", max_tokens=1).answer == "d"


def test_a_prefill_that_is_already_whole_needs_no_more():
    outcome = run(tagged(), babbles, grammar=LEGS, prefill='{"legs": 4}')
    assert (outcome.answer, outcome.end.finish_reason) == ("", "stop")


@pytest.mark.parametrize(
    ("prefill", "words"),
    [
        ('{"lögs', "offset 3 it has 'ö', where 'egs\": ' was"),
        ('{"legs": x', "offset 9 it has 'x', where one of '-0123"),
    ],
)
def test_a_prefill_that_the_grammar_cannot_continue_is_refused_with_its_place(prefill, words):
    [failure] = run(tagged(), babbles, grammar=LEGS, prefill=prefill, thinking=THINK).events
    assert failure.cause == "prefill"
    assert words in failure.message


def test_logprobs_are_the_models_own():
    outcome = run(tagged(), Says("x"), grammar=compile_gbnf('root ::= "y"'), logprobs=1)
    [chosen] = outcome.events[1].logprobs
    assert (chosen.piece, chosen.alternatives[0].piece) == (b"y", b"x")
    assert math.isclose(chosen.logprob, -40, abs_tol=0.01)


def likes_sevens(words, tokens, slot):
    logits = babbles(words, tokens, slot)
    logits[words.spell(b'7,]"')] += [30, 40, 50, 45]
    return logits


@pytest.mark.parametrize("item", [DIGIT, {"type": "integer"}, {"type": "string", "pattern": "^[0-9]$"}])
def test_a_repeated_item_is_drawn_again_and_the_answer_is_held_until_it_passes(item):
    grammar = compile_schema({"type": "array", "items": item, "minItems": 5, "maxItems": 5, "uniqueItems": True})
    outcome = run(tagged(), likes_sevens, grammar=grammar, thinking=None)
    assert len(set(json.loads(outcome.answer))) == 5
    if grammar.residual:
        assert sum(isinstance(event, Answer) for event in outcome.events) == 1
        assert "`uniqueItems` and was drawn again" in outcome.end.notes[0]


def test_a_residual_that_is_never_met_is_an_error_and_not_a_stop():
    grammar = compile_schema({"type": "array", "items": {"type": "string"}, "uniqueItems": True})
    outcome = run(tagged(), Continues('["a", "a"]'), grammar=grammar, prefill='["a", "a"')
    assert isinstance(outcome.end, Failed)
    assert (outcome.end.cause, outcome.answer) == ("residual", "")
    assert "uniqueItems" in outcome.end.message


@pytest.mark.parametrize(("rule", "reply", "answer"), [("[0-9]+", "12</answer>", "12"), (".+", "a<b</answer>x", "a<b")])
def test_a_wrappers_end_finishes_a_constrained_answer(rule, reply, answer):
    outcome = run(tagged(), Says(reply), grammar=compile_gbnf(f"root ::= {rule}"), answer_close="</answer>")
    assert (outcome.answer, outcome.end.finish_reason) == (answer, "stop")


def test_text_that_the_grammar_forces_is_spelled_in_whole_tokens_and_a_choice_stays_the_models():
    words = tagged("le", "leg", "legs", '":', " 7")
    backend = ScriptedBackend(words, Says("xxxx", " 7", "}"))
    [outcome] = Bench(backend).run(job(grammar=LEGS))
    assert outcome.answer == '{"legs": 7}'
    assert words.spell(b"legs")[0] in backend.tokens()
    assert words.spell(b" 7")[0] in backend.tokens()


def test_a_key_that_the_model_made_up_is_not_repeated_in_its_own_object():
    kept = '{"a\\"": {"a\\"": ["a", "a"]}, "b": 1, "a\\"'
    script = Continues(kept + '": 2}', kept + '2": 2}')
    outcome = run(tagged(), script, grammar=compile_schema({"type": "object"}))
    assert (outcome.answer, outcome.end.finish_reason) == (kept + '2": 2}', "stop")
