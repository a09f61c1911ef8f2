import functools

import pytest

from grammars import GrammarError, Residual, compile_structural_tag, find_fault
from tests.vocabularies import admits

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CALL = '<f=go>{"city": "Oslo"}</f>'


def node(kind, **fields):
    return {"type": kind, **fields}


def const(value):
    return node("const_string", value=value)


GO = {"begin": "<f=go>", "content": node("json_schema", json_schema=CITY), "end": "</f>"}
NOTE = node("tag", begin="<n>", content=node("any_text"), end=["</n>", "END"])

FORMATS = {
    "const_string": (const("yes"), ["yes"], ["no"]),
    "json_schema": (node("json_schema", json_schema=CITY, style="json", excludes=[]), ['{"city": ""}'], ["{}"]),
    "regex": (node("regex", pattern="[0-9]{2}"), ["12"], ["123"]),
    "grammar": (node("grammar", grammar='root ::= a_b+\na_b ::= "x"'), ["xx"], [""]),
    "any_text": (node("any_text", excludes=["no"], max_chars=4), ["", "on o"], ["a no", "12345"]),
    "sequence and or": (
        node("sequence", elements=[const("a"), node("or", elements=[const("b"), const("c")])]),
        ["ac"],
        ["a"],
    ),
    "optional": (node("optional", content=const("a")), ["", "a"], ["aa"]),
    "star": (node("star", content=node("optional", content=const("a"))), ["", "aaa"], ["b"]),
    "plus": (node("plus", content=const("ab")), ["abab"], [""]),
    "repeat": (node("repeat", min=2, max=-1, content=const("a")), ["aa", "aaaa"], ["a"]),
    "a tag's text stops at its end": (NOTE, ["<n>a < b</n>", "<n>END"], ["<n>a</n>b</n>", "<n>aENDb</n>", "<n>a"]),
    "triggered_tags": (
        node("triggered_tags", triggers=["<f="], tags=[GO], excludes=["sorry"]),
        ["", f"First {CALL}, then {CALL}."],
        ["<f=stay>", "<f=go>{}</f>", "so sorry"],
    ),
    "one triggered tag": (
        node("triggered_tags", triggers=["<f="], tags=[GO], at_least_one=True, stop_after_first=True),
        [CALL],
        ["", CALL + "."],
    ),
    "tags_with_separator": (
        node("tags_with_separator", tags=[GO, NOTE], separator=",", at_least_one=True),
        [CALL, f"<n></n>,{CALL}"],
        ["", CALL + ",", CALL + CALL],
    ),
    "dispatch": (
        node("dispatch", rules=[["n=", node("regex", pattern="[0-9]")]], loop=False),
        ["none", "so n=1"],
        ["n=x", "n=1."],
    ),
}

MISTAKES = {
    "an unknown type": (node("sequence", elements=[node("json")]), "/elements/0/type", "use one of"),
    "an unknown key": (node("any_text", exclude=["a"]), "/exclude", "unknown"),
    "a missing key": (node("tag", begin="a", content=const("b")), "", "`end` is missing"),
    "a wrong kind of value": (node("repeat", min=True, max=2, content=const("a")), "/min", "an integer"),
    "a format that is no object": (node("star", content="a"), "/content", "an object"),
    "tokens": (node("token", token=5), "/type", "not tokens"),
    "a budget in tokens": (node("any_text", max_tokens=5), "/max_tokens", "only null"),
    "another style": (node("json_schema", json_schema={}, style="qwen_xml"), "/style", 'only "json"'),
    "a bad schema": (node("json_schema", json_schema={"items": {"type": "text"}}), "/json_schema/items", ""),
    "a bad grammar": (node("grammar", grammar="root ::= x"), "/grammar", "line 1, column 10"),
    "a tag with no trigger": (node("triggered_tags", triggers=["<g"], tags=[GO]), "", "no trigger"),
    "a tag that is none": (node("tags_with_separator", separator="", tags=[const("a")]), "/tags/0/type", '"tag"'),
    "an empty choice": (node("or", elements=[]), "", "nothing to choose"),
    "deep nesting": (
        functools.reduce(lambda inner, _: node("plus", content=inner), range(2000), const("a")),
        "/content" * 32,
        "nested over",
    ),
}


@pytest.mark.parametrize(("form", "good", "bad"), FORMATS.values(), ids=FORMATS)
def test_each_format_admits_its_own_texts(form, good, bad):
    grammar = compile_structural_tag({"type": "structural_tag", "format": form})
    assert [admits(grammar.gbnf, text) for text in good + bad] == [True] * len(good) + [False] * len(bad)
    assert [find_fault(grammar, text) for text in good] == [None] * len(good)


@pytest.mark.parametrize(("form", "pointer", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused_with_its_pointer(form, pointer, cause):
    with pytest.raises(GrammarError, match=cause or None) as refusal:
        compile_structural_tag({"format": form})
    assert refusal.value.pointer.startswith("#/format" + pointer)


@pytest.mark.parametrize(
    "spec", [{}, [], {"format": const("a"), "triggers": ["a"]}, {"structures": []}, {"type": "tag", "format": GO}]
)
def test_a_tag_must_be_of_one_form(spec):
    with pytest.raises(GrammarError, match="structural tag #"):
        compile_structural_tag(spec)


def test_the_older_form_is_triggered_json_with_its_residuals_placed():
    structure = {"begin": "<f=set>", "schema": '{"type": "array", "uniqueItems": true}', "end": "</f>"}
    grammar = compile_structural_tag({"structures": [structure], "triggers": ["<f="], "format": None})
    assert admits(grammar.gbnf, "Here: <f=set>[1, 2]</f>")
    assert not admits(grammar.gbnf, "Here: <f=set>{}</f>")
    assert grammar.residual == (Residual("#/structures/0/schema", "uniqueItems"),)
    assert find_fault(grammar, "Here: <f=set>[1, 1]</f>").keyword == "uniqueItems"


def test_formats_that_share_a_text_in_too_many_ways_are_refused():
    word = node("sequence", elements=[node("regex", pattern="[a-z]{1,90}"), node("optional", content=const(" "))])
    with pytest.raises(GrammarError, match="too many ways"):
        compile_structural_tag({"format": node("repeat", min=1, max=90, content=word)})
