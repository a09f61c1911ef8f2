"""No logits lead a satisfiable grammar to a dead end, whatever is pinned or banned on the way."""

import json
import random

import numpy as np
import pytest

from grammars import find_fault
from tests.scripted import CHATML, Bench, Continues, ScriptedBackend, babbles
from tests.vocabularies import vocabulary
from thinkstrict.engine.protocol.events import Done
from thinkstrict.prompt.ask import Ask, Constraint, Message
from thinkstrict.prompt.prompter import Prompter
from thinkstrict.trust.sources import Source

WORDS = vocabulary(('{"', '":', '",', '"}', ' "', " +", "130", ".5", "0.", "0,", "```", '"]', "ab", " null", ".}"))
WHOLE, NUMBER, TEXT = {"type": "integer"}, {"type": "number"}, {"type": "string", "maxLength": 6}
SCALARS = [
    NUMBER,
    WHOLE,
    TEXT,
    NUMBER | {"minimum": 130.2, "maximum": 131},
    WHOLE | {"minimum": 1000, "maximum": 1400},
    {"enum": ["A+", "A", 13, 130.5, None]},
    {"type": ["boolean", "null"]},
    {"type": "string", "pattern": "^[0-9]{2}[a-c]?$"},
]
WANTED = [
    "130 + 226.8",
    '"130"',
    "130",
    "130.",
    "130.0",
    ".5",
    "1,300.5",
    "13 ab",
    "False",
    "None",
    '"A-"',
    "a+",
    '"é€"',
]


def reply(schema, script, seed=0, temperature=0, *, drafts=False, **fields):
    backend = ScriptedBackend(WORDS, script, chunk=4096, context=1 << 14)
    sampling = {"temperature": temperature, "seed": seed}
    ask = Ask((Message("user", "Hi"),), constraint=Constraint("json_schema", schema), sampling=sampling, **fields)
    job = Prompter(backend.info, CHATML).plan(ask).job
    [outcome] = Bench(backend.drafting() if drafts else backend).run(job)
    assert isinstance(outcome.end, Done), (outcome.end, schema)
    assert outcome.end.finish_reason == "length" or not find_fault(job.grammar, outcome.answer)
    return outcome


@pytest.mark.parametrize("wanted", ["130 + 226.8 + 12", "130 euros"])
def test_a_runner_up_that_a_probe_has_just_banned_is_not_drawn(wanted):
    schema = {"type": "object", "properties": {"total_amount": NUMBER}, "required": ["total_amount"]}
    outcome = reply(schema, Continues(*(f'{{"total_amount": {each}}}' for each in (wanted, "130.5"))))
    is_sum = "+" in wanted
    assert json.loads(outcome.answer) == {"total_amount": 130.5 if is_sum else 130}
    assert outcome.end.overruled == (("/total_amount",) if is_sum else ())


def case(rng):
    one, other = rng.choices(SCALARS, k=2)
    schema, form = rng.choice(
        [
            (one, "{}"),
            (one, '```json\n{{"a": {}}}'),
            ({"type": "object", "properties": {"a": one, "b": other}, "required": ["a"]}, '{{"a": {}, "b": {}}}'),
            ({"type": "object", "additionalProperties": one, "maxProperties": 3}, '{{"a": {}, "a": {}, "A": 1}}'),
            ({"type": "array", "items": one, "uniqueItems": True, "maxItems": 3}, "[{}, {}]"),
        ]
    )
    wants = Continues(*(form.format(*rng.choices(WANTED, k=2)) for _ in range(3)))
    noise = rng.choice([1, 10, 30])
    return schema, lambda *given: np.float32(wants(*given) + noise * babbles(*given))


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))])
def test_whatever_the_logits_are_the_answer_is_valid(seed):
    rng, whole = random.Random(seed), 0
    for _ in range(60):
        trust = {"grounded": True, "confidence": True, "sources": (Source(0, "A+ for 130.5, ab"),)}
        fields = trust if rng.random() < 0.3 else {}
        outcome = reply(*case(rng), seed, rng.choice([0, 1]), drafts=rng.random() < 0.5, max_tokens=120, **fields)
        whole += outcome.end.finish_reason == "stop"
    assert whole > 40
