"""The first seeds of each reader's fuzz, and what longer runs of it have found."""

import pytest

from grammars import GrammarError, compile_regex, compile_schema
from scripts.trials.fuzz import READERS, attempt
from tests.vocabularies import admits, vocabulary


@pytest.mark.parametrize("reader", READERS)
def test_any_input_is_refused_clearly_or_loads_and_can_be_walked(reader):
    compiled = sum(attempt(reader, seed, vocabulary()) for seed in range(150))
    assert 15 < compiled < 140


@pytest.mark.parametrize(("pattern", "good", "bad"), [("[a-z]*", "abc", "a1"), ("(ab)*c", "ababc", "abab")])
def test_a_pattern_may_come_back_to_its_start(pattern, good, bad):
    gbnf = compile_regex(pattern).gbnf
    assert admits(gbnf, good)
    assert not admits(gbnf, bad)


def test_thousands_of_lookaheads_at_one_spot_are_refused():
    with pytest.raises(GrammarError, match="lookaheads combine in too many ways"):
        compile_schema({"required": ["a"], "patternProperties": {"((?=é){2}){1,2500}": {"type": "integer"}}})
