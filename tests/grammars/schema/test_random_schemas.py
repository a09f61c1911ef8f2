"""Seeded property tests: random schemas, judged from both sides."""

import json
import random
from decimal import Decimal

import jsonschema
import pytest

from grammars.errors import GrammarError
from grammars.schema import budget, compile_schema, compiler, find_value_fault
from scripts.benchmarks.schemas.judges import admits_in_some_order
from tests.random_schemas import random_schema, random_value
from tests.vocabularies import matcher
from tests.walks import walks

SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))]
SCHEMAS_A_SEED = 60


def compiled(schema, **options):
    try:
        return compile_schema(schema, **options)
    except GrammarError as error:
        assert "no value satisfies" in str(error), schema
        return None


@pytest.mark.parametrize("seed", SEEDS)
def test_every_walk_is_valid_unless_a_residual_is_declared_and_none_meets_a_dead_end(seed):
    rng = random.Random(seed)
    checked = 0
    for _ in range(SCHEMAS_A_SEED):
        schema = random_schema(rng)
        grammar = compiled(schema, extra_keys=rng.random() < 0.5, whitespace=rng.choice(["fixed", "fixed", "flexible"]))
        for text in walks(grammar.gbnf, rng, 6, patience=30, limit=300) if grammar else ():
            # No grammar can remember the keys that a model made up. The final check catches a repeat.
            fault = find_value_fault(json.dumps(schema), text)
            if fault and fault.message == "this key is repeated":
                continue
            assert grammar.residual or not fault, (schema, text)
            checked += not grammar.residual
    assert checked > 2 * SCHEMAS_A_SEED


@pytest.mark.parametrize("seed", SEEDS)
def test_the_grammar_admits_just_the_valid_values_in_some_order_of_keys(seed):
    assert_admits_just_the_valid_values(random.Random(seed))


def assert_admits_just_the_valid_values(rng):
    for _ in range(SCHEMAS_A_SEED):
        schema = random_schema(rng)
        grammar = compiled(schema, extra_keys=True)
        start = grammar and matcher(grammar.gbnf)
        for value in (random_value(rng) for _ in range(25)):
            valid = find_value_fault(json.dumps(schema), json.dumps(value)) is None
            admitted = bool(grammar) and admits_in_some_order(start, value)
            assert admitted == valid or (admitted and grammar.residual), (schema, value)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_check_agrees_with_plain_jsonschema_where_that_has_the_same_rules(seed):
    rng = random.Random(seed)
    for _ in range(SCHEMAS_A_SEED):
        text = json.dumps(random_schema(rng))
        if "pattern" in text:  # Python's regular expressions are not ECMA-262's
            continue
        plain = jsonschema.Draft202012Validator(json.loads(text, parse_float=Decimal))
        for value in (json.dumps(random_value(rng)) for _ in range(25)):
            valid = plain.is_valid(json.loads(value, parse_float=Decimal))
            assert (find_value_fault(text, value) is None) == valid, (text, value)


@pytest.mark.parametrize(("tries", "automata"), [(((2, 40, 10**6),), 150_000), (((1, 0, 10**6),), -1)])
def test_a_spent_budget_makes_keywords_residual_and_never_drops_them(monkeypatch, tries, automata):
    monkeypatch.setattr(compiler, "_TRIES", tries)
    monkeypatch.setattr(budget, "_AUTOMATA_ALLOWANCE", automata)
    monkeypatch.setattr(compiler, "_compiled", compiler._compiled.__wrapped__)
    assert_admits_just_the_valid_values(random.Random(99))
