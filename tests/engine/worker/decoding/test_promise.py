"""Promise 6, as a seeded property: a model that means a valid value gets that value back, whatever its keys' order."""

import json
import random

import pytest

from grammars import GrammarError, compile_schema
from grammars.schema import find_value_fault
from scripts.benchmarks.schemas.judges import admits_in_some_order
from tests.meaning import Means, dump
from tests.random_schemas import NAMES, random_schema, random_value
from tests.scripted import CHATML, Bench, ScriptedBackend
from tests.vocabularies import admits, matcher, vocabulary
from thinkstrict.engine.protocol.events import Done
from thinkstrict.prompt.ask import Ask, Constraint, Message, Tool, Tools
from thinkstrict.prompt.call_format import OURS
from thinkstrict.prompt.prompter import Prompter

SEEDS = [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]
WORDS = vocabulary(('{"', '":', '",', '"}', '", "', '"a"', ' "', "},", "}}", '"]', "ab", "true", "null", '": {"', "],"))


def record(rng, depth=2):
    """An object's schema, with optional keys and nested objects more often than `random_schema` has them."""

    def member():
        kind = rng.randrange(5) if depth else 0
        inner = record(rng, depth - 1) if kind > 2 else random_schema(rng, 1, nested=True)
        return {"type": "array", "items": inner} if kind == 4 else inner

    names = rng.sample(NAMES, rng.randint(2, 4))
    return {
        "type": "object",
        "properties": {name: member() for name in names},
        "required": rng.sample(names, rng.randint(0, len(names))),
    }


def instance(rng, schema):
    """A value that is likely to be valid, with its keys shuffled."""
    if isinstance(schema, dict) and schema.get("type") == "object" and "properties" in schema:
        names = [name for name in schema["properties"] if name in schema.get("required", ()) or rng.random() < 0.7]
        return {name: instance(rng, schema["properties"][name]) for name in rng.sample(names, len(names))}
    if isinstance(schema, dict) and schema.get("type") == "array" and "items" in schema:
        return [instance(rng, schema["items"]) for _ in range(rng.randrange(3))]
    schema = True if "#" in dump(schema) else schema  # a reference to the root means nothing here
    values = (random_value(rng) for _ in range(30))
    return next((value for value in values if not find_value_fault(json.dumps(schema), dump(value))), None)


def cases(rng, count):
    while count:
        schema = record(rng) if rng.random() < 0.6 else random_schema(rng)
        try:
            declared = compile_schema(schema)
        except GrammarError:
            continue
        value = instance(rng, schema)
        # The grammar leaves out undeclared keys on purpose.
        if not find_value_fault(json.dumps(schema), dump(value)) and admits_in_some_order(
            matcher(declared.gbnf), value
        ):
            count -= 1
            yield schema, value, declared


def reply(script, prefill="", *, drafts, **fields):
    backend = ScriptedBackend(WORDS, script, chunk=4096, context=1 << 14)
    messages = (Message("user", "Hi"), *[Message("assistant", prefill)] * bool(prefill))
    ask = Ask(messages, sampling={"temperature": 0}, schema_in_prompt=False, max_tokens=600, **fields)
    [outcome] = Bench(backend.drafting() if drafts else backend).run(Prompter(backend.info, CHATML).plan(ask).job)
    assert isinstance(outcome.end, Done), outcome.end
    assert (outcome.end.finish_reason, outcome.end.overruled) == ("stop", ()), prefill + outcome.answer
    return prefill + outcome.answer


@pytest.mark.parametrize("seed", SEEDS)
def test_the_value_that_a_model_means_comes_back(seed):
    rng = random.Random(seed)
    before, after = OURS.write([("f", "\0")]).split("\0")
    for schema, value, declared in cases(rng, 40):
        print(dump(schema), dump(value), sep="\n")
        drafts, constraint = rng.random() < 0.5, Constraint("json_schema", schema)
        answer = reply(Means(value), constraint=constraint, drafts=drafts)
        assert json.loads(answer) == value
        assert admits(declared.gbnf, answer), "the keys are not in the declared order"

        prefill = dump(value)[: rng.randrange(len(dump(value)) + 1)]
        assert json.loads(reply(Means(value), prefill, constraint=constraint, drafts=drafts)) == value

        if (
            isinstance(value, dict)
            and isinstance(schema, dict)
            and schema.get("type") == "object"
            and "#" not in dump(schema)
        ):
            tools = Tools((Tool("f", "", schema),), ("f",), required=rng.random() < 0.5)
            assert reply(Means(value, before, after), tools=tools, drafts=drafts) == before + answer + after
