"""The compiler on outside data: reported faults, the official suite, and a sample of real schemas."""

import json
from pathlib import Path

import pytest

from grammars.schema import compile_schema, find_value_fault
from scripts.benchmarks.schemas import cases
from scripts.benchmarks.schemas.judges import judge_ours, written
from tests.conftest import SHARED_DATA
from tests.vocabularies import admits, vocabulary


def shared(name) -> Path:
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is outside data, and is not in ../shared/data")
    return SHARED_DATA / name


def reported_faults():
    path = SHARED_DATA / "reported-faults.jsonl"
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{path.name} is not in ../shared/data"))]
    entries = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [pytest.param(entry, id=entry["name"]) for entry in entries if "schema" in entry]


@pytest.mark.parametrize("extra_keys", [False, True])
@pytest.mark.parametrize("entry", reported_faults())
def test_a_fault_reported_of_another_server_does_not_happen(entry, extra_keys):
    grammar = compile_schema(entry["schema"], extra_keys)
    assert grammar.residual == ()
    assert [value for value in entry["valid"] + entry["invalid"] if admits(grammar.gbnf, written(value))] == entry[
        "valid"
    ]


#: `format: regex` is checked by our own parser, which also takes Python's spellings and JavaScript's legacy ones.
LENIENT_REGEX = ("optional/format/ecmascript-regex", "optional/format/regex")
KNOWN_REASONS = {"stricter `format`", "key order", "a whole number with a point or an exponent"}


def test_the_official_suite_has_no_silent_admission_and_only_known_gaps():
    for case in cases(shared("json-schema-test-suite.jsonl.xz"), None, 1):
        verdict = judge_ours(case, vocabulary())
        assert verdict.outcome != "admits invalid, silently", verdict
        assert not verdict.unchecked or any(name in case["name"] for name in LENIENT_REGEX), verdict
        assert {reason for reason, _ in verdict.missed} <= KNOWN_REASONS, verdict


def test_the_check_alone_agrees_with_the_official_suite_but_for_formats():
    for case in cases(shared("json-schema-test-suite.jsonl.xz"), None, 1):
        for test in () if "format" in case["name"] else case["tests"]:
            fault = find_value_fault(json.dumps(case["schema"]), json.dumps(test["data"]))
            assert (fault is None) == test["valid"], (case["name"], test)


@pytest.mark.slow
def test_real_schemas_pass_and_none_admits_an_invalid_instance_silently():
    verdicts = [judge_ours(case, vocabulary()) for case in cases(shared("maskbench-half.jsonl.xz"), None, 10)]
    assert [each.name for each in verdicts if each.outcome == "admits invalid, silently" or each.unchecked] == []
    assert sum(each.outcome == "passes" for each in verdicts) > 0.94 * len(verdicts)
