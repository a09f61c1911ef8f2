import re

import pytest

from grammars import GrammarError, compile_regex
from grammars.lark import lark_to_regex


@pytest.mark.parametrize(
    ("source", "taken", "refused"),
    [
        ('start: "a.b" [WORD] ("," INT)~1..2\n%import common (WORD, INT)', ["a.b,1", "a.bxy,1,22"], ["axb,1", "a.b"]),
        (
            '?start: x -> one // a comment\n  | "#" y+\nx: /a|b/ "\\n"\ny.2: "0".."3"',
            ["b\n", "#03"],
            ["a", "#4", "b\n0"],
        ),
        ('start: "say \\"" /[^\\/"]*/ "\\""', ['say "hi"'], ['say "/"']),
    ],
)
def test_a_grammar_without_recursion_has_the_same_language_as_its_pattern(source, taken, refused):
    pattern = lark_to_regex(source)
    compile_regex(pattern)
    assert [text for text in taken + refused if re.fullmatch(pattern, text)] == taken


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('start: a\na: "(" start ")"', "start is recursive"),
        ("start: missing", "missing is not defined"),
        ('start: "a"\n%ignore " "', "%ignore"),
        ('start: "a"i', "not supported"),
        ("start: X\n%import other.X", "%import other"),
        ("start: r0\n" + "".join(f"r{n}: r{n + 1} r{n + 1}\n" for n in range(60)) + 'r60: "x"', "too large"),
    ],
)
def test_any_other_is_refused_with_the_cause(source, cause):
    with pytest.raises(GrammarError, match=cause):
        lark_to_regex(source)
