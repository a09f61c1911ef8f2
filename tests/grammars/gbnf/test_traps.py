"""Each way in which a grammar kills, hangs or misleads llama.cpp's matcher is repaired or refused."""

import pytest

from grammars import GrammarError, compile_gbnf
from grammars.gbnf.ambiguity import largest_crowd
from grammars.gbnf.reader import Reader
from tests.vocabularies import admits, matcher

DEEP = "(" * 40 + "1" + ")" * 40
ATOM = '\natom ::= [0-9] | "(" root ")"'


def chain(count, body, last):
    return "root ::= r0\n" + "".join(f"r{n} ::= {body(n)}\n" for n in range(count)) + f"r{count} ::= {last}"


def doubling(n):
    return f'a{n} | b{n}\na{n} ::= r{n + 1} | "a"\nb{n} ::= r{n + 1} | "b"'


REPAIRED = {
    "left recursion": ('root ::= root "+" [0-9] | [0-9]', ["1", "1+2+3"], ["", "1+"]),
    "left recursion in a group": ('root ::= (root ",")? "x"', ["x", "x,x,x"], [",x"]),
    "left recursion through a rule": ('root ::= sum | "1"\nsum ::= root "+1"', ["1+1+1"], ["+1"]),
    "left recursion from nothing": ('root ::= root "a" | ""', ["", "aaa"], ["b"]),
    "recursion on both sides": (
        'root ::= root "+" root | root "*" root | "-" root | atom' + ATOM,
        ["-1+" * 200 + DEEP, "(1*" * 40 + "1" + ")" * 40],
        ["1+*2"],
    ),
    "a doubling chain": (chain(40, lambda n: f"r{n + 1} | r{n + 1}", '"x"'), ["x"], ["xx"]),
    "a doubling chain through other rules": (chain(40, doubling, '"x"'), ["x", "b"], ["xx"]),
    "a counted repeat of what may be empty": ('root ::= x{3,200}\nx ::= "a"? "b"?', ["", "ab" * 200], ["a" * 201]),
    "a star of a star": ('root ::= ("a"* | "b")*', ["", "aabba"], ["c"]),
    "a repeat of the empty text": ('root ::= ""* (""){5} "a"', ["a"], [""]),
    "a huge literal repeated": (f'root ::= "{"ab" * 10_000}"{{0,2000}}', ["", "ab" * 10_000], ["ab"]),
    "exponential alternatives": ('root ::= "a" root "b" | "a" root "c" | ""', ["a" * 60 + "bc" * 30], ["aab"]),
    "exponential alternatives in rules": (
        'root ::= sum | difference | atom\nsum ::= atom "+" root\ndifference ::= atom "-" root' + ATOM,
        [f"{DEEP}+{DEEP}-1"],
        ["1+"],
    ),
    "a list whose last item is guessed": (
        'root ::= "[" (root ",")* root "]" | "1"',
        ["[" * 40 + "1,1" + "]" * 40],
        ["[1,]"],
    ),
    "an upper bound over 2,000": ('root ::= "a"{1,2500}', ["a" * 2500], ["a" * 2501]),
    "a lower bound over 2,000": ('root ::= "a"{3000,}', ["a" * 3000, "a" * 3001], ["a" * 2999]),
    "a group repeated past 1,000": ('root ::= ("a" ("b" | "c")?){1500}', ["ab" * 1500], ["a" * 1499]),
    "optional ranges in a row": ('root ::= "a"{0,1999} "a"{0,1999} "a"{0,999}', ["a" * 4997], ["a" * 4998]),
    "nested ranges": ('root ::= ("a"{1,90}){1,90}', ["a" * 8100], ["", "a" * 8101]),
    "1,500 nested brackets": ("root ::= " + '("a" | "b" ' * 1500 + ")" * 1500, ["bbba"], ["bb"]),
    "300 optional parts in a chain": (
        chain(300, lambda n: f'"<{n}>" r{n + 1} | r{n + 1}', '""'),
        ["", "<0><150><299>"],
        ["<150><0>"],
    ),
    "a chain of 1,500 names": (chain(1500, lambda n: f"r{n + 1}", '"x"'), ["x"], [""]),
    "a negated character beyond ASCII": ("root ::= [^é]", ["è", "a"], ["é"]),
}

REFUSED = {
    "hidden left recursion": ('root ::= "c"? root "a" | "b"', "`root` can come back to itself"),
    "hidden left recursion through a rule": ('root ::= x\nx ::= " "* y | "b"\ny ::= x "a"', "`x` .* through `y`"),
    "a rule that never ends": ('root ::= "a" root', "`root` never ends"),
    "an optional rule that never ends": ('root ::= "x" tail?\ntail ::= more\nmore ::= "a" more+', "`more` never ends"),
    "a class that holds nothing": (r"root ::= [^\x00-\U0010ffff]", "`root` needs a character"),
    "NUL": (r'root ::= x "a"' '\nx ::= "\\x00"', "`x` needs a character"),
    "a lone surrogate": (r'root ::= "\ud800"', "`root` needs a character"),
    "ambiguity that no factoring removes": (
        'root ::= "name: " x\nx ::= [ab] x "b" | [ac] x "c" | ""',
        "`x` is too ambiguous: after 'aaaaaa",
    ),
    "ambiguity behind long literals": (
        'root ::= [ab] "-a long stretch-" "x"{9} root "b" | [ac] "-a long stretch-" "x"{9} root "c" | ""',
        "`root` is too ambiguous",
    ),
    "ambiguity of counts": ("root ::= ([a-z]{1,100} [a-c]?){1,100}", "`root` is too ambiguous"),
    "optional parts that can be skipped in many ways": ("root ::= " + '"a"? "b"? ' * 400, "`root` is too ambiguous"),
    "too many counted repeats": (
        "root ::= " + " ".join(f'"a"{{1,{n}}} "b"' for n in range(1500, 2000)),
        "`root` brings more counted repeats",
    ),
    "a repair that would square the size": (
        "root ::= (" + " ".join(f'"{n}"?' for n in range(5000)) + ")*",
        "`root` takes too much work",
    ),
}


@pytest.mark.parametrize(("source", "good", "bad"), REPAIRED.values(), ids=REPAIRED)
def test_a_trap_with_a_clear_meaning_is_repaired(source, good, bad):
    gbnf = compile_gbnf(source).gbnf
    assert [admits(gbnf, text) for text in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(("source", "cause"), REFUSED.values(), ids=REFUSED)
def test_any_other_trap_is_refused_by_the_name_of_its_rule(source, cause):
    with pytest.raises(GrammarError, match=cause):
        compile_gbnf(source)


@pytest.mark.parametrize("source", ['root ::= [^"]*', "root ::= .*"])
def test_no_class_admits_surrogates_or_codes_past_unicode(source):
    gbnf = compile_gbnf(source).gbnf
    assert matcher(gbnf).feed(b"\xed\xa0\x80") == 1
    assert matcher(gbnf).feed(b"\xf4\x90\x80\x80") == 1


@pytest.mark.parametrize("own_rules", [False, True])
def test_thousands_of_alternatives_become_a_trie(own_rules):
    words = [f'"item {n}"' for n in range(2500)]
    rules = "".join(f"\nw{n} ::= {word}" for n, word in enumerate(words))
    source = " | ".join(f"w{n}" for n in range(len(words))) + rules if own_rules else " | ".join(words)
    gbnf = compile_gbnf("root ::= " + source).gbnf
    assert largest_crowd(Reader(gbnf).read()).parses <= 11
    assert admits(gbnf, "item 2499")
    assert not admits(gbnf, "item 2500")


def test_ambiguity_that_grows_slowly_passes_with_a_note():
    grammar = compile_gbnf('root ::= ([a-z]+ " "?){1,400}')
    assert "may be slow" in grammar.notes[0]
    assert admits(grammar.gbnf, "some words")
