import contextlib
from decimal import Decimal
from types import SimpleNamespace

import pytest

from scripts.benchmarks import quality
from scripts.benchmarks.quality.problems import number_in
from scripts.benchmarks.quality.shares import share, sign_test


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ('{"answer": 18}\n\nThat is 9 eggs at $2.', 18),
        ('{"answer": 4}, or rather {"answer": "$1,250"}', 1250),
        (r"So \boxed{\$70,000} after 3 steps", 70000),
        ("From 5, it falls to -2.5.", Decimal("-2.5")),
        ("First 1, then 64, as said.", 64),
        ("I can't tell.", None),
    ],
)
def test_a_free_answer_is_read_leniently(text, number):
    assert number_in(text) == number


def test_intervals_and_chances_are_the_textbook_ones():
    assert share([True] * 5 + [False] * 5) == "5 of 10, 50% (24% to 76%)"
    assert share([False] * 10) == "0 of 10, 0% (0% to 28%)"
    assert sign_test([False] * 8 + [True] * 3, [True] * 8 + [False] * 2 + [True]) == "won 8, lost 2 (p = 0.11)"
    assert sign_test([True], [True]) == "won 0, lost 0 (p = 1)"


def test_a_stopped_run_carries_on_and_keeps_no_half_of_a_case(tmp_path, monkeypatch):
    monkeypatch.setattr(quality, "running", lambda command: contextlib.nullcontext())
    options = SimpleNamespace(results=tmp_path / "results.jsonl", model="m", budget=8, problems=None, parallel=1)
    asked = []

    def arms(server, case):
        asked.append(case)
        yield {"arm": "first"}
        if asked == [0, 1]:
            raise ConnectionError
        yield {"arm": "second"}

    with pytest.raises(ConnectionError):
        quality.run_cases(options, "ab", arms)
    results = quality.run_cases(options, "abc", arms)
    assert asked == [0, 1, 1, 2]
    assert [each["case"] for each in results] == [0, 0, 1, 1, 2, 2]

    options.budget = 9
    with pytest.raises(SystemExit, match="another model, budget"):
        quality.run_cases(options, "abc", arms)
