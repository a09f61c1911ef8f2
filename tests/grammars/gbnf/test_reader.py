import pytest

from grammars import GrammarError, compile_gbnf
from tests.vocabularies import admits

SPELLINGS = {
    "underscores": ('root ::= a_b a-b\na_b ::= "1"\na-b ::= "2"', "12", "22"),
    "names in other scripts": ('root ::= 数 値\n数 ::= "1"\n値 ::= "2"', "12", "11"),
    "a line that starts with a bar": ('root ::= "a"\n  | "b"\n  # why\n  | "c"', "c", "ab"),
    "a sequence over lines": ('root ::= "a"\n  "b"\nother ::= "c"', "ab", "a"),
    "a byte order mark and CRLF": ('\ufeffroot ::= a\r\na ::= "x"\r\n', "x", ""),
    "an indented grammar": ('\n    root ::= a\n\n    a ::= "x" | \n', "", "y"),
    "single quotes": ("root ::= 'say \"hi\"' '\\''", 'say "hi"\'', "say"),
    "escapes of C and JSON": (r'root ::= "\/\b\f\ud83d\ude00\x41\U0001F600"', "/\b\f😀A😀", "/bf"),
    "shorthands in a class": (r"root ::= [\d] [\w-] [\s] [^\D] [\^\.]", "1- 2^", "a- 2^"),
    "a hyphen at a class's edge": ("root ::= [-a] [a-]", "--", "bb"),
    "a repeat with no lower bound": ('root ::= "a"{,2}', "", "aaa"),
    "a repeat of a whole literal": ('root ::= "ab"{ 2 }', "abab", "abb"),
    "a repeat of a repeat": ('root ::= "a"{2}+', "aaaa", "aaa"),
    "comment signs in text": ('root ::= "#" [#] "//" # real', "##//", "#"),
    "any character": ("root ::= . .", "é\n", "é"),
    "a start rule": ('start ::= "a" start?', "aa", ""),
    "one rule given twice alike": ('root ::= ("a" | "b")\nroot ::= ("a" | "b")', "a", "ab"),
    "a regex": ('root ::= "#" /[0-9a-f]{2}\\/x?/', "#0f/", "#0g/"),
    "Lark": ('?start: "n=" num ["!"] -> shout\n  | word // why\nnum: /[0-9]+/\nword: ("a".."c")+', "n=12!", "abd"),
}

MISTAKES = {
    "nothing": ("", 1, 1, "no rule named `root`"),
    "only a comment": ("# root", 1, 1, "no rule named `root`"),
    "no root": ('answer ::= "a"', 1, 1, "no rule named `root`"),
    "no rule": ('"a" | "b"', 1, 1, "starts with a rule"),
    "a misspelt name": ('root ::= "a"\r\n  digt\r\ndigit ::= [0-9]', 2, 3, "did you mean `digit`"),
    "two definitions": ('root ::= "a"\nroot ::= "b"', 2, 1, "defined twice"),
    "an open literal": ('root ::= "a" "b', 1, 14, "never closed"),
    "an open class": ("root ::= [a-z", 1, 10, "never closed"),
    "an open bracket": ('root ::= ("a"\nb ::= "b"', 1, 10, "never closed"),
    "a stray bracket": ('root ::= "a")', 1, 13, "closes nothing"),
    "an empty class": ("root ::= []", 1, 10, "empty"),
    "a backward range": ("root ::= [0z-a]", 1, 12, "write a-z"),
    "a backward repeat": ('root ::= "a"{5,2}', 1, 13, "write {2,5}"),
    "a repeat of nothing": ('root ::= "a" | *', 1, 16, "nothing before it"),
    "a count past all sense": ('root ::= "a"{' + "9" * 5000 + "}", 1, 13, "100 digits"),
    "an unknown escape": (r'root ::= "a\qb"', 1, 12, r"\q is not an escape"),
    "a short escape": (r'root ::= "\u12"', 1, 11, r"\u is not an escape"),
    "a code past Unicode": (r'root ::= "\U00110000"', 1, 11, "past the last character"),
    "a token by id": ("root ::= <[12]>", 1, 10, "covers the answer only"),
    "a token by name": ('root ::= <think> "a"', 1, 10, "covers the answer only"),
    "a negated token": ("root ::= !<[12]>*", 1, 10, "covers the answer only"),
    "token sets that share an id": ("root ::= <[1,2]> | <[1,3]> | <[1,4]> | <[1,5]>", 1, 10, "token references"),
    "a lookahead": ('root ::= "a" (="b")', 1, 14, "lookahead"),
    "a Lark directive": ("start: WORD\n%import common.WORD", 2, 1, "directives"),
    "a regex with flags": ("root ::= /a/i", 1, 10, "flags"),
    "a broken regex": ('root ::= "a" /(b/', 1, 14, ""),
}


@pytest.mark.parametrize(("source", "good", "bad"), SPELLINGS.values(), ids=SPELLINGS)
def test_a_spelling_means_what_its_writer_meant(source, good, bad):
    gbnf = compile_gbnf(source).gbnf
    assert admits(gbnf, good)
    assert not admits(gbnf, bad)


@pytest.mark.parametrize(("source", "line", "column", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused_with_its_place_and_cause(source, line, column, cause):
    with pytest.raises(GrammarError) as refusal:
        compile_gbnf(source)
    assert refusal.value.pointer == f"line {line}, column {column}"
    assert refusal.value.pointer in str(refusal.value)
    assert cause in str(refusal.value)


def test_an_unused_rule_gets_a_note():
    assert compile_gbnf('root ::= "a"\nspare ::= "b"').notes == ("grammar: unused rules have no effect: `spare`",)


def test_an_oversized_grammar_is_refused_unread():
    with pytest.raises(GrammarError, match="over the limit"):
        compile_gbnf("(" * 1_000_001)
