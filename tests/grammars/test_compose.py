import itertools
import re

import pytest

from grammars import Grammar, GrammarError, Residual, compile_gbnf, compile_schema
from grammars.compose import either, free_text, repeated, sequence, tagged, text, triggered
from grammars.gbnf.ambiguity import largest_crowd
from grammars.gbnf.blocks import outline
from grammars.grammar import Check
from tests.vocabularies import admits

A, B, C = text("a"), text("b"), text("c")
SOME_A = compile_gbnf('root ::= "a" root | ""')
TAGS = [tagged("abb", SOME_A, "c"), text("abc")]
TAG = "(abba*c|abc)"
FREE = "((?!ab).)*"

LANGUAGES = {
    "nothing": (sequence(), ""),
    "a sequence of choices": (sequence(either(A, text("bb")), C, either(A, text(""))), "(a|bb)ca?"),
    "choices with a common start": (either(text("ab"), text("abc"), sequence(A, SOME_A), text("")), "ab|abc|a*"),
    "a counted repeat": (repeated(either(A, text("bc")), 2, 3), "(a|bc){2,3}"),
    "no rounds": (repeated(A, 0, 0), ""),
    "a separator": (repeated(either(A, B), 0, 3, "c"), "([ab](c[ab]){0,2})?"),
    "a separator between empty parts": (repeated(SOME_A, 2, None, "b"), "a*(ba*)+"),
    "a repeat of what may be empty": (repeated(either(SOME_A, B), 1, 2), "(a*|b){1,2}"),
    "a repeat of free text": (repeated(free_text(["b"]), 0, None), "[ac]*"),
    "free text": (free_text(["aab", "bc", "ab"]), "((?!ab|bc).)*"),
    "free text without what overlaps itself": (free_text(["aba", "cc"]), "((?!aba|cc).)*"),
    "short free text": (free_text(["ab"], longest=3), "((?!ab).){0,3}"),
    "any short text": (free_text(longest=2), ".{0,2}"),
    "triggers": (triggered(["ab"], TAGS), f"{FREE}({TAG}{FREE})*"),
    "a tag first": (triggered(["ab"], TAGS, at_least_one=True), f"({TAG}{FREE})+"),
    "one tag at most": (triggered(["ab"], TAGS, stop_after_first=True), f"{FREE}{TAG}?"),
    "one tag exactly": (triggered(["ab"], TAGS, at_least_one=True, stop_after_first=True), TAG),
    "a trigger that starts another": (triggered(["abb", "ab"], TAGS), f"{FREE}({TAG}{FREE})*"),
    "a trigger with no tag": (triggered(["ab"], []), FREE),
    "tags given as one choice": (triggered(["ab"], [either(*TAGS)]), f"{FREE}({TAG}{FREE})*"),
}
TEXTS = ["".join(letters) for length in range(7) for letters in itertools.product("abc", repeat=length)]


@pytest.mark.parametrize(("grammar", "pattern"), LANGUAGES.values(), ids=LANGUAGES)
def test_a_composition_admits_what_its_regex_does(grammar, pattern):
    assert [each for each in TEXTS if admits(grammar.gbnf, each) != bool(re.fullmatch(pattern, each))] == []


def test_parts_may_use_the_same_names_and_any_layout():
    first = Grammar('# the "root\nroot ::= (\n  answer{1,2}\n\n) "root"\n\n\nanswer ::= [x"\\]]')
    second = Grammar('root ::= answer\nanswer ::= "y" root?')
    gbnf = sequence(sequence(first, second), first).gbnf
    assert admits(gbnf, 'x]rootyy"root')
    assert not admits(gbnf, "yrootxxroot")


def test_a_part_that_is_used_twice_is_written_once():
    part = Grammar('root ::= "unmistakable"')
    assert either(sequence(A, part), repeated(part, 1, 3, ",")).gbnf.count("unmistakable") == 1


def test_residuals_notes_and_checks_are_carried_along():
    part = Grammar('root ::= "1"', (Residual("#", "not"),), ("a note",), (Check("{}"),))
    whole = repeated(either(tagged("<a>", part, "</a>"), tagged("<b>", part, "</b>")), 1, None)
    assert (whole.residual, whole.notes) == (part.residual, part.notes)
    assert whole.checks == (Check("{}"),)


def test_a_hundred_tools_keep_few_parses_alive():
    def call(n):
        arguments = compile_schema({"type": "object", "properties": {f"p{n}": {"const": n}}, "required": [f"p{n}"]})
        return tagged(f'<tool_call>\n{{"name": "tool_{n}", "arguments": ', arguments, "}\n</tool_call>")

    calls = [call(n) for n in range(100)]
    reply = '<tool_call>\n{"name": "tool_42", "arguments": {"p42": 42}}\n</tool_call>'
    for grammar in (repeated(either(*calls), 1, None, "\n"), triggered(["<tool_call>"], calls)):
        assert largest_crowd(outline(grammar)).parses <= 11
        assert admits(grammar.gbnf, f"{reply}\n{reply}")
        assert not admits(grammar.gbnf, reply.replace("tool_42", "tool_41"))


def test_free_text_may_be_in_any_script():
    gbnf = free_text(["é!"]).gbnf
    assert admits(gbnf, "è! é 😀\n")
    assert not admits(gbnf, "éé!")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (either, "nothing to choose"),
        (lambda: repeated(A, 3, 2), "from 3 to 2"),
        (lambda: text("a\0"), "can't be written"),
        (lambda: free_text([""]), "occurs everywhere"),
        (lambda: triggered(["<f"], [text("<g>")]), "'<g>' starts with no trigger"),
        (lambda: triggered(["<tool>", "tool"], []), "since it holds 'tool'"),
        (lambda: triggered(["<f"], [], at_least_one=True), "none is given"),
    ],
)
def test_what_can_never_match_is_refused(build, cause):
    with pytest.raises(GrammarError, match=cause):
        build()
