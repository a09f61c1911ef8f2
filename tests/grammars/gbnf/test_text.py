import pytest

from grammars.gbnf.text import char_class, literal, repeat
from tests.vocabularies import admits, matcher


def repeating(item, low, high):
    bodies = []

    def define(body):
        bodies.append(body)
        return f"r{len(bodies)}"

    root = repeat(item, low, high, define)
    return f"root ::= {root}\n" + "".join(f"r{at} ::= {body}\n" for at, body in enumerate(bodies, 1))


def counts(gbnf, unit, up_to):
    position, found = matcher(gbnf), []
    for count in range(up_to + 1):
        if position.can_end():
            found.append(count)
        if position.feed(unit) < len(unit):
            break
    return found


@pytest.mark.parametrize("text", ["", 'a"b\\c', "line\r\n\ttab\x01\x7f", "é漢😀\u2028\U000e0001", "# ::= [x]"])
def test_a_literal_matches_its_text_alone(text):
    gbnf = f"root ::= {literal(text)}"
    assert admits(gbnf, text)
    assert not admits(gbnf, text + "x")


def test_a_class_takes_its_own_punctuation_as_characters():
    gbnf = f"root ::= {char_class((ord(char), ord(char)) for char in '^-]' + chr(92))}"
    assert matcher(gbnf).next_bytes() == b"-\\]^"


def test_a_class_never_holds_surrogates():
    assert matcher(f"root ::= {char_class([(0x20, 0x10FFFF)])}").feed(b"\xed\xa0\x80") == 1
    with pytest.raises(ValueError, match="without characters"):
        char_class([(0xD800, 0xDFFF)])


@pytest.mark.parametrize(
    ("low", "high"), [(0, 0), (0, 1), (3, 3), (2, None), (0, 2000), (0, 2001), (999, 3000), (2500, None), (2001, 4123)]
)
def test_a_repeat_admits_exactly_its_counts(low, high):
    assert counts(repeating('"a"', low, high), b"a", 4200) == list(range(low, 4201 if high is None else high + 1))


def test_a_repeated_choice_is_repeated_whole():
    assert counts(repeating('"ab" | "c"', 1, 2100), b"ab", 2200) == list(range(1, 2101))


@pytest.mark.parametrize("high", [2**31, 2**48, 2**63, 10**400])
def test_a_huge_bound_stays_small(high):
    gbnf = repeating("[a-z]", 2, high)
    assert len(gbnf) < 1000
    assert counts(gbnf, b"a", 1100) == list(range(2, 1101))
