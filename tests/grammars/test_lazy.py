import pytest

from grammars import GrammarError, compile_gbnf, lazy_root
from tests.vocabularies import admits, vocabulary
from thinkstrict.engine.worker.llama.matcher import Matcher

ANSWER = compile_gbnf('root ::= "{" thought "}"\nthought ::= [0-9]+')
ROOT = lazy_root(ANSWER).gbnf


def through(words, gbnf, tokens):
    """Whether the matcher takes these tokens, each given by its bytes, and may then end."""
    position = Matcher.load(words, gbnf)
    return all(position.accept(words.pieces.index(token)) for token in tokens) and position.can_end()


@pytest.mark.parametrize(
    "reply",
    ["<think>\nLet me see… {x}\n</think>\n\n{1}", "so it is one</think>{1}", "{1}", "\n{1}", "<</thin</think>{1}"],
)
def test_the_thought_may_be_opened_by_the_reply_or_the_prompt_or_not_at_all(reply):
    assert admits(ROOT, reply)


@pytest.mark.parametrize(
    "reply",
    ["", "prose", "prose {1}", "<think>{1}", "a</think>", "a</think>no", "a</think>no</think>{1}", "{1} more"],
)
def test_nothing_but_a_whole_answer_ends_a_reply(reply):
    assert not admits(ROOT, reply)


def test_whitespace_after_the_thought_cannot_run_on():
    assert not admits(ROOT, "</think>" + "\n" * 5 + "{1}")


def test_a_thought_that_the_prompt_always_opens_must_be_closed():
    gbnf = lazy_root(ANSWER, open="").gbnf
    assert admits(gbnf, "{1}</think>{2}")
    assert not admits(gbnf, "{1}")


def test_one_mark_may_both_open_and_close():
    assert admits(lazy_root(ANSWER, "~~", "~~").gbnf, "~~hmm~~{1}")


def test_a_token_may_straddle_the_tag_and_the_answer():
    words = vocabulary(words=(".</", "think", ">\n{", ">\nno"))
    assert through(words, ROOT, [b"a", b".</", b"think", b">\n{", b"1", b"}"])
    position = Matcher.load(words, ROOT)
    position.feed(b"a</think")
    assert not position.allows(words.pieces.index(b">\nno"))


def test_with_a_closing_token_the_spelled_tag_stays_in_the_thought():
    words = vocabulary(tags=("<think>", "</think>"))
    gbnf = lazy_root(ANSWER, close_token=words.specials["</think>"]).gbnf
    spelled = [bytes([byte]) for byte in "é</think>{1}".encode()]
    assert not through(words, gbnf, [b"<think>", *spelled])
    assert through(words, gbnf, [b"<think>", *spelled, b"</think>", b"\n", b"{", b"2", b"}"])
    assert through(words, gbnf, [b"{", b"2", b"}"])


@pytest.mark.parametrize("by_token", [False, True])
def test_a_thought_may_run_for_ten_thousand_tokens(by_token):
    words = vocabulary(tags=("<think>", "</think>"))
    gbnf = lazy_root(ANSWER, close_token=words.specials["</think>"] if by_token else None).gbnf
    assert through(words, gbnf, [b"<think>", *[b"ab", b"<", b"/", b" "] * 2500, b"</think>", b"{", b"1", b"}"])


@pytest.mark.parametrize("closing", [{"close": ""}, {"close_token": -1}])
def test_a_thought_that_could_never_close_is_refused(closing):
    with pytest.raises(GrammarError):
        lazy_root(ANSWER, **closing)
