"""Branches run in forks beside other work, and an answer is judged beside it too."""

import json
import threading

import pytest

from grammars.schema import Freedom, compile_for_engine
from tests.scripted import Bench, Continues, ScriptedBackend, babbles, job, tagged
from thinkstrict.engine.protocol.job import Trust
from thinkstrict.trust.sources import Source
from thinkstrict.trust.verdict import Judge

WORDS = tagged('":', '",', ' "', " null")
KEYS = "abcdef"
GRAMMAR = compile_for_engine(
    {"type": "object", "properties": {key: {"type": ["string", "null"]} for key in KEYS}, "required": [*KEYS[:-1]]},
    "fixed",
    Freedom(),
)
NULLS = dict.fromkeys(KEYS[:-1])
#: It has a second choice for b, and for f, which it leaves out.
REPLIES = [NULLS, NULLS | {"b": "Riga"}, NULLS | {"f": "Bern"}, dict.fromkeys(reversed(KEYS))]
SCRIPT = Continues(*map(json.dumps, REPLIES))
JOB = job(grammar=GRAMMAR, trust=Trust((Source(0, "From Riga to Bern"),), confidence=True))


def confidences(outcome):
    assert json.loads(outcome.answer) == NULLS
    return {each.pointer: each.confidence for each in outcome.end.fields}


@pytest.fixture(scope="module")
def expected():
    return confidences(Bench(ScriptedBackend(WORDS, SCRIPT)).run(JOB)[0])


def test_an_absence_is_less_sure_if_the_model_can_be_made_to_give_a_value_from_the_source(expected):
    assert sorted(sorted(expected, key=expected.get)[:2]) == ["/b", "/f"]
    assert max(expected["/b"], expected["/f"]) < expected["/a"] - 0.1


def test_forks_share_their_passes_with_each_other_and_with_other_jobs_and_leave_nothing_behind(expected):
    backend = ScriptedBackend(
        WORDS, lambda *given: (babbles if given[1][0] == WORDS.spell(b"!")[0] else SCRIPT)(*given)
    )
    outcome, _ = Bench(backend).run(
        JOB,
        job("!", max_tokens=150, grammar=compile_for_engine({"type": "string", "minLength": 999}, "fixed", Freedom())),
    )
    assert confidences(outcome) == expected
    assert max(map(len, backend.passes)) == backend.fork_slots + 1
    assert not any(backend.cells[backend.slots :])


@pytest.mark.parametrize("options", [{"recurrent": True}, {"context": 75}])
def test_with_no_slot_or_no_room_for_forks_the_branches_take_turns(expected, options):
    assert confidences(Bench(ScriptedBackend(WORDS, SCRIPT, **options)).run(JOB)[0]) == expected


def test_a_job_that_is_cancelled_gives_its_forks_back(expected):
    bench = Bench(backend := ScriptedBackend(WORDS, SCRIPT))
    bench.submit(JOB)
    while not any(backend.cells[backend.slots :]):
        bench.step()
    bench.scheduler.remove(0)
    assert not any(backend.cells[backend.slots :])
    assert confidences(bench.run(JOB)[0]) == expected


def test_other_jobs_go_on_while_an_answer_is_being_judged(expected, monkeypatch):
    has_begun, may_end, verdict = threading.Event(), threading.Event(), Judge.verdict

    def slow_verdict(*given):
        has_begun.set()
        assert may_end.wait(60)
        return verdict(*given)

    monkeypatch.setattr(Judge, "verdict", slow_verdict)
    bench = Bench(ScriptedBackend(WORDS, SCRIPT))
    judged = bench.submit(JOB)
    while not has_begun.is_set():
        bench.step()
    other = bench.submit(job(grammar=GRAMMAR))
    while not other.end:
        bench.step()
    assert not judged.end
    may_end.set()
    bench.run()
    assert confidences(judged) == expected
