"""Set-up's bookkeeping, with venv and pip replaced by what they leave on disk."""

import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from scripts.bootstrap import backend, cuda, steps
from scripts.bootstrap.project import llama_source_folder
from scripts.bootstrap.setup import ready

PYPROJECT = '[project]\ndependencies = ["llama-cpp-python==1.0"]\n'
STEPS = ["making", "the build tools", "downloading", "compiling", "llama-cpp-python for", "thinkstrict and"]


class Tools:
    def __init__(self):
        self.done = []
        self.stop_at = None
        self.stop_with = KeyboardInterrupt

    def run(self, doing, command, remedy, env=None):
        step = next(step for step in STEPS if doing.removeprefix("installing ").startswith(step))
        if step == self.stop_at:
            self.stop_at = None
            raise self.stop_with
        self.done.append(step)
        if step == "making":
            if "--clear" in command:
                shutil.rmtree(command[-1])
            (command[-1] / "bin").mkdir(parents=True, exist_ok=True)
            (command[-1] / "bin/python").touch()
        elif "--target" in command:
            (folder := command[command.index("--target") + 1] / "nvidia/cu13/lib").mkdir(parents=True)
            (folder / "libcudart.so.13").touch()
        elif step == "downloading":
            folder = Path(command[command.index("--dest") + 1])
            folder.mkdir(parents=True)
            with tarfile.open(folder / "llama.tar.gz", "w:gz") as tar:
                tar.addfile(tarfile.TarInfo("llama-1.0/CMakeLists.txt"))
        elif step == "compiling":
            (Path(command[command.index("--wheel-dir") + 1]) / "llama.whl").touch()

    def set_up(self, root, development=False):
        self.done = []
        ready(development=development, root=root)
        return self.done


@pytest.fixture
def tools(tmp_path, monkeypatch):
    tools = Tools()
    monkeypatch.setattr(steps, "run", tools.run)
    monkeypatch.setattr(backend, "probe", lambda: backend.Machine("Linux", "x86_64", "avx2", nvcc="nvcc"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CXX", "sh")
    monkeypatch.delenv("THINKSTRICT_BACKEND", raising=False)
    return tools


def clone(folder):
    folder.mkdir()
    (folder / "pyproject.toml").write_text(PYPROJECT)
    return folder


@pytest.fixture
def root(tmp_path):
    return clone(tmp_path / "clone")


def test_once_set_up_nothing_is_run_or_probed(tools, root, monkeypatch):
    assert tools.set_up(root) == STEPS
    monkeypatch.delattr(backend, "probe")
    assert tools.set_up(root) == []


def test_development_adds_the_tools_and_the_source_once(tools, root):
    tools.set_up(root)
    assert tools.set_up(root, development=True) == ["thinkstrict and"]
    assert (llama_source_folder(root) / "CMakeLists.txt").exists()
    assert tools.set_up(root) == tools.set_up(root, development=True) == []


def test_a_changed_pyproject_reinstalls_without_compiling(tools, root):
    tools.set_up(root, development=True)
    (root / "pyproject.toml").write_text(PYPROJECT + 'name = "changed"')
    assert tools.set_up(root) == ["thinkstrict and"]
    assert tools.set_up(root, development=True) == ["thinkstrict and"]


def test_a_second_clone_and_a_moved_one_do_not_compile_again(tools, root, tmp_path):
    tools.set_up(root)
    for other in (clone(tmp_path / "second"), root.rename(tmp_path / "moved")):
        assert tools.set_up(other) == ["making", "llama-cpp-python for", "thinkstrict and"]


def test_a_cpu_wheel_does_not_stand_in_for_a_cuda_one(tools, root, monkeypatch):
    tools.set_up(root)
    monkeypatch.setenv("THINKSTRICT_BACKEND", "cuda")
    assert tools.set_up(root) == ["compiling", "llama-cpp-python for"]
    monkeypatch.delenv("THINKSTRICT_BACKEND")
    assert tools.set_up(root) == ["llama-cpp-python for"]


def test_a_card_with_no_toolkit_gets_nvidias_packages_and_gets_them_again_if_deleted(tools, root, monkeypatch):
    tools.set_up(root)
    monkeypatch.setattr(backend, "probe", lambda: backend.Machine("Linux", "x86_64", "", (backend.Card("", 89, 580),)))
    monkeypatch.setattr(backend, "glance", lambda: ["a card"])
    (libraries := root / ".venv/lib/python3/site-packages/llama_cpp/lib").mkdir(parents=True)
    assert tools.set_up(root) == ["downloading", "compiling", "llama-cpp-python for"]
    assert (libraries / "libcudart.so.13").exists()
    assert (cuda.folder() / "lib64/libcudart.so").exists()
    assert tools.set_up(root) == []
    shutil.rmtree(cuda.folder())
    assert tools.set_up(root) == ["downloading"]


@pytest.mark.parametrize(
    ("stop_at", "stop_with", "rest"),
    [
        ("downloading", KeyboardInterrupt, STEPS[2:]),
        ("compiling", KeyboardInterrupt, STEPS[3:]),
        ("thinkstrict and", steps.SetupError, STEPS[5:]),
        ("thinkstrict and", KeyboardInterrupt, ["making", *STEPS[4:]]),  # a package may be half installed
    ],
)
def test_a_stopped_set_up_carries_on(tools, root, stop_at, stop_with, rest):
    tools.stop_at, tools.stop_with = stop_at, stop_with
    with pytest.raises(SystemExit):
        tools.set_up(root)
    assert tools.set_up(root) == rest


def test_a_failed_step_shows_the_end_of_its_output_on_stderr(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "thinkstrict").mkdir()
    with pytest.raises(steps.SetupError, match=r"mend it\. Its whole output is in .*setup\.log"):
        steps.run("compiling", [sys.executable, "-c", "print('[5/10] c++'); exit('no header')"], "mend it")
    out, err = capfd.readouterr()
    assert out == ""
    assert "5 of 10 files" in err
    assert "no header" in err
