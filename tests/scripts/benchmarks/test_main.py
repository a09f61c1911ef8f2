import pkgutil
import subprocess
import sys

import pytest

from scripts import benchmarks
from scripts.benchmarks.__main__ import BENCHMARKS, main
from scripts.bootstrap.project import ROOT


def exit_code(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(arguments))
    return ended.value.code


def test_help_lists_every_benchmark_in_the_package(capsys):
    modules = {each.name for each in pkgutil.iter_modules(benchmarks.__path__)} - {"__main__", "harness"}
    assert modules == set(BENCHMARKS)
    assert exit_code("--help") == 0
    assert modules <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_benchmark_has_its_own_help(name, capsys):
    assert exit_code(name, "--help") == 0
    assert capsys.readouterr().out.startswith(f"usage: python -m scripts.benchmarks {name} ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required: NAME"),
        (["harness"], "invalid choice"),
        (["overruled", "--quick"], "unrecognized arguments: --quick"),
        (["schemas", "corpus.jsonl.xz"], "thinkstrict needs --vocabulary"),
    ],
)
def test_a_usage_error_says_what_is_wrong(arguments, message, capsys):
    assert exit_code(*arguments) == 2
    assert message in capsys.readouterr().err


def test_a_benchmark_that_cannot_be_imported_does_not_affect_another():
    broken = ["llguidance", *(f"scripts.benchmarks.{name}" for name in BENCHMARKS if name != "rate")]
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({broken}));"
        "runpy.run_module('scripts.benchmarks', run_name='__main__')"
    )
    subprocess.run([sys.executable, "-c", program, "rate", "--help"], cwd=ROOT, check=True, capture_output=True)
