import pytest

from grammars import GrammarError, compile_regex, compile_schema
from tests.vocabularies import admits


@pytest.mark.parametrize("part", ["(|.)", "(a*|b)", "(.?)", "($|a)"])
def test_a_long_run_of_parts_that_may_be_empty_is_refused_however_it_is_spelled(part):
    with pytest.raises(GrammarError, match="counted repeats are too large"):
        compile_regex(part + "{1,2500}x")


def test_an_identifier_that_is_no_uri_is_a_mere_label():
    gbnf = compile_schema({"$id": "http://[x", "type": "array", "items": {"$id": "item", "type": "null"}}).gbnf
    assert admits(gbnf, "[null]")
    assert not admits(gbnf, "[1]")


@pytest.mark.parametrize("name", ["inf", "1e999", "nan", "nv=inf"])
def test_a_property_name_that_reads_as_a_number_is_refused(name):
    with pytest.raises(GrammarError, match="propert"):
        compile_regex(rf"\p{{{name}}}")
