import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from scripts.bootstrap import backend
from scripts.bootstrap.backend import Card, Machine, choose
from scripts.bootstrap.project import ROOT
from scripts.bootstrap.steps import SetupError

PLAIN = Machine("Linux", "x86_64", "avx2")
H100, OLD_DRIVER, OLD_CARD = Card("H100", 90, 580), Card("H100", 90, 550), Card("GTX 1080", 61, 580)
CUDA = replace(PLAIN, cards=(H100,), nvcc="/cuda/bin/nvcc", toolkit="release 13.0")


@pytest.mark.parametrize(
    ("machine", "chosen", "reason"),
    [
        (PLAIN, "cpu", "no NVIDIA or Apple GPU"),
        (CUDA, "cuda", "there is an NVIDIA GPU"),
        (replace(CUDA, cards=()), "cpu", "toolkit but no NVIDIA GPU"),
        (replace(PLAIN, cards=(H100,)), "cuda", "there is an NVIDIA GPU"),
        (replace(PLAIN, cards=(OLD_CARD,)), "cpu", "install the CUDA 12 toolkit"),
        (replace(CUDA, cards=(OLD_DRIVER,)), "cpu", "update the driver to 580"),
        (replace(CUDA, cards=(OLD_DRIVER,), toolkit="release 12.4"), "cuda", "there is an NVIDIA GPU"),
        (Machine("Darwin", "arm64", "Apple M2"), "metal", "Apple silicon"),
        (Machine("Darwin", "x86_64", "Intel"), "cpu", "no NVIDIA or Apple GPU"),
    ],
)
def test_the_backend_follows_the_machine(machine, chosen, reason):
    build = choose(machine, "1.0", {})
    assert build.backend == chosen
    assert reason in build.reason
    assert ("-DGGML_CUDA=ON" in build.flags) == (chosen == "cuda")
    assert ("-DGGML_METAL=ON" in build.flags) == (chosen == "metal")
    assert build.needs_toolkit == (chosen == "cuda" and not machine.nvcc)


def test_vulkan_is_built_when_it_is_asked_for():
    assert "-DGGML_VULKAN=ON" in choose(replace(CUDA, glslc="glslc"), "1.0", {"THINKSTRICT_BACKEND": "vulkan"}).flags


def test_each_card_gets_code_for_its_architecture():
    machine = replace(CUDA, cards=(H100, Card("RTX 4060", 89, 580), H100))
    assert "-DCMAKE_CUDA_ARCHITECTURES=89-real;90-real" in choose(machine, "1.0", {}).flags


def test_the_user_can_choose_the_backend_and_their_flags_come_last():
    build = choose(CUDA, "1.0", {"THINKSTRICT_BACKEND": "CPU", "CMAKE_ARGS": "-DGGML_VULKAN=ON"})
    assert (build.backend, build.flags[-1]) == ("cpu", "-DGGML_VULKAN=ON")


@pytest.mark.parametrize(
    ("demanded", "said"),
    [("tpu", "one of cuda, metal, vulkan, cpu"), ("cuda", "too old"), ("vulkan", "glslc is not found")],
)
def test_a_backend_that_cannot_be_built_is_refused(demanded, said):
    with pytest.raises(SetupError, match=said):
        choose(replace(PLAIN, cards=(OLD_DRIVER,)), "1.0", {"THINKSTRICT_BACKEND": demanded})


def test_whatever_changes_the_wheel_changes_its_key():
    machines = [PLAIN, CUDA, replace(PLAIN, cpu="avx512"), replace(CUDA, toolkit="12.4")]
    machines += [replace(CUDA, cards=(Card("A100", 80, 580),)), replace(CUDA, nvcc="")]
    builds = [choose(machine, "1.0", {}) for machine in machines]
    builds += [choose(PLAIN, "1.1", {}), choose(PLAIN, "1.0", {"CMAKE_ARGS": "-DGGML_NATIVE=OFF"})]
    assert len({build.key for build in builds}) == len(builds)


def test_a_change_in_how_the_kernels_are_compiled_makes_set_up_build_again(tmp_path, monkeypatch):
    key, glance = choose(PLAIN, "1.0", {}).key, backend.glance()
    (tmp_path / "kernels.cmake").write_text("")
    monkeypatch.setattr(backend, "KERNELS", tmp_path / "kernels.cmake")
    assert choose(PLAIN, "1.0", {}).key != key
    assert backend.glance() != glance


def test_an_unused_toolkit_does_not_change_the_key():
    assert choose(replace(CUDA, cards=()), "1.0", {}).key == choose(PLAIN, "1.0", {}).key


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def says(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return says


@pytest.mark.parametrize(
    ("script", "cards"), [("echo H100, 9.0, 580.65.06", (H100,)), ("echo No devices were found; exit 6", ())]
)
def test_a_gpu_counts_only_if_its_driver_answers(nvidia_smi, script, cards):
    nvidia_smi(script)
    assert backend.probe().cards == cards


def test_a_new_card_is_noticed_by_its_pci_id_or_else_by_asking_the_driver(nvidia_smi, tmp_path):
    seen = []
    for listed in ("RTX 3060, 8.6, 580.1", "RTX 5070, 12.0, 580.1"):
        nvidia_smi(f"echo {listed}")
        seen.append(backend.glance(tmp_path))
    (slot := tmp_path / "sys/bus/pci/devices/0000:01:00.0").mkdir(parents=True)
    (slot / "vendor").write_text("0x10de\n")
    for card in ("0x2503", "0x2f04"):
        (slot / "device").write_text(card)
        seen.append(backend.glance(tmp_path))
    assert len(set(map(repr, seen))) == 4


@pytest.mark.parametrize("asked", ["ON", "OFF"])
def test_metal_is_as_asked_though_the_bindings_force_it_on(tmp_path, asked):
    if not (cmake := shutil.which("cmake", path=Path(sys.executable).parent) or shutil.which("cmake")):
        pytest.skip("needs CMake")
    head = "cmake_minimum_required(VERSION 3.21)\n"
    forcing = 'project(outer NONE)\nset(GGML_METAL ON CACHE BOOL "" FORCE)\nadd_subdirectory(inner)'
    (tmp_path / "CMakeLists.txt").write_text(head + forcing)
    (tmp_path / "inner").mkdir()
    reading = 'project(inner NONE)\noption(GGML_METAL "" ON)\nmessage("Metal ${GGML_METAL}")'
    (tmp_path / "inner" / "CMakeLists.txt").write_text(head + reading)
    flags = [f"-DGGML_METAL={asked}", f"-DCMAKE_PROJECT_INCLUDE={backend.UNUSED}"]
    ended = subprocess.run([cmake, "-S", tmp_path, "-B", tmp_path / "build", *flags], capture_output=True, text=True)
    assert f"Metal {asked}" in ended.stderr


@pytest.mark.parametrize(
    "program",
    [
        "import runpy; windows(); runpy.run_path('scripts/run')",
        "import thinkstrict.runtime.loading, thinkstrict.cli.commands, thinkstrict.server.serving; windows(); "
        "sys.argv[1:] = ['serve', '--port', '0']; from thinkstrict.cli.main import main; main()",
        "import thinkstrict.cli.commands; windows(); sys.argv[1:] = ['batch', 'rows.csv', '--prompt', 'x']; "
        "from thinkstrict.cli.main import main; main()",
    ],
)
def test_native_windows_is_pointed_to_wsl(program):
    pretend = "import sys, asyncio\ndef windows(): sys.platform, sys.modules['fcntl'] = 'win32', None\n"
    ended = subprocess.run([sys.executable, "-c", pretend + program], cwd=ROOT, capture_output=True, text=True)
    [line] = ended.stderr.splitlines()
    assert "WSL" in line
