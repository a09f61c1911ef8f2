import itertools
import random
import re

import pytest

from grammars.automata import compile_choice, compile_regex
from grammars.automata.pattern import pattern_of
from grammars.errors import GrammarError
from tests.vocabularies import admits
from tests.walks import walks


@pytest.mark.parametrize(
    ("pattern", "taken", "refused"),
    [
        (r"\d{3}-\d{2,4}", ["123-45", "123-4567"], ["123-4", "x123-45", "123-45\n", "١٢٣-45"]),
        (r"yes|no", ["yes", "no"], ["yesno", ""]),
        (r"(ab)*", ["", "abab"], ["aba"]),
        (r"\A(?P<word>\w+)\Z", ["a_1"], ["a b"]),
        (r"(?i)straße [a-c]", ["STRAßE B"], ["strasse b"]),
        (r"a(?i:b)c", ["aBc"], ["aBC"]),
        (r"a.b", ["aéb"], ["a\nb", "a\u2028b"]),
        (r"(?s)a.b", ["a\nb"], ["ab"]),
        (r"(?m)(^a$\n?)+", ["a\na"], ["aa"]),
        (r"\p{Lu}\p{Ll}+\P{L}", ["Éa1"], ["éa1", "Éaa"]),
        (r"\p{Script=Greek}+", ["αβ"], ["ab"]),
        (r"(?=.*\d)(?!.*x)\w{3}", ["a1b"], ["abc", "a1x"]),
        (r"\w+(?<!ing)", ["sin"], ["sing"]),
        (r"[\w-.]+[^]", ["a-.\n"], ["a,b"]),
        (r"\ud83c\udf3f\u{1F33F}\x41\cJ", ["🌿🌿A\n"], ["🌿A\n"]),
        (r"a{,2}\{x}", ["aa{x}"], ["aaa{x}"]),
        (r'"[^"]*"\\', ['"a"\\'], ['"a"']),
        (r"[a-z]{2,5000}", ["ab", "a" * 5000], ["a", "a" * 5001]),
        (r"x[a-z]{1500}y{0,1200}", ["x" + "a" * 1500 + "y" * 1200], ["x" + "a" * 1499, "x" + "a" * 1500 + "y" * 1201]),
        (r"", [""], ["a"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_regex_matches_the_whole_answer(pattern, taken, refused):
    gbnf = compile_regex(pattern).gbnf
    assert [text for text in taken + refused if admits(gbnf, text)] == taken


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(a)\1", r"regex: a back-reference (\1) can't be generated; write the alternatives out"),
        ("[A-Z{3}", "this [ is never closed (character 1)"),
        ("a(b", "this ( is never closed (character 2)"),
        ("a)", "closes nothing"),
        ("*a", "nothing to repeat"),
        ("a{3,1}", "counts downwards"),
        ("[z-a]", "runs backwards"),
        ("a++", "possessive"),
        ("(?>a)", "not ECMA-262"),
        (r"\p{Nope}", "no Unicode property"),
        ("a\\", "ends in a backslash"),
        ("a^b", "no answer can match"),
        (r"\0", "no answer can match"),
        (r"(?<=a\b)b", "a lookbehind that holds"),
        (".*a.{40}", "too many states"),
        ("((a{999}){999}){999}", "too large to write out"),
        ("((a?){100}){100}", "too large to write out"),
        ("(" * 500 + ")" * 500, "nested over"),
    ],
    ids=lambda value: value[:24],
)
def test_a_regex_that_cannot_be_generated_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(GrammarError, match=re.escape(cause)):
        compile_regex(pattern)


def random_regex(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "[ab]", "[^a]", ".", " ", "^", "$", r"\b", "(?<=a)", "(?<!b )"])
    first, second = random_regex(rng, depth - 1), random_regex(rng, rng.randrange(depth))
    repeated = f"({first}){rng.choice(['*', '+', '?', '{2}', '{1,3}'])}"
    return rng.choice(
        [first + second, first + second, f"({first}|{second})", repeated, f"(?{rng.choice('=!')}{first}){second}"]
    )


def test_random_patterns_match_what_python_matches():
    rng = random.Random(1)
    texts = ["".join(chars) for length in range(5) for chars in itertools.product("ab ", repeat=length)]
    for _ in range(200):
        source = random_regex(rng, 3)
        pattern = pattern_of(source)
        automaton, low, high, exact, _ = pattern.language
        assert exact
        for text in texts:
            expected = bool(re.search(source, text))
            assert pattern.matches(text) == expected, (source, text)
            fits = low <= len(text) <= (len(text) if high is None else high)
            assert (fits and automaton.accepts(text)) == expected, (source, text)


def test_walks_of_random_regexes_match_them_and_meet_no_dead_end():
    rng = random.Random(2)
    walked = 0
    for source in (random_regex(rng, 3) for _ in range(150)):
        try:
            gbnf = compile_regex(source).gbnf
        except GrammarError as error:
            assert "no answer can match" in str(error)
            continue
        for text in walks(gbnf, rng, 4, patience=6):
            assert re.fullmatch(source.replace("$", r"\Z"), text, re.ASCII), (source, text)
            walked += 1
    assert walked > 200


def test_a_pattern_that_stalls_a_backtracker_is_decided():
    assert not pattern_of("^(a+)+$").matches("a" * 5000 + "!")


def test_a_choice_admits_its_options_and_nothing_else():
    options = ["", "a", "ab", 'say "é"\n', *(f"item {number}" for number in range(300))]
    gbnf = compile_choice(options).gbnf
    assert all(admits(gbnf, option) for option in options)
    assert not any(admits(gbnf, text) for text in ["b", "item ", "item 300", "aab"])


@pytest.mark.parametrize("options", [[], "abc", ["a", 1], ["a\0"], ["\ud800"]])
def test_a_choice_that_cannot_be_generated_is_refused(options):
    with pytest.raises(GrammarError, match=r"^choice"):
        compile_choice(options)
