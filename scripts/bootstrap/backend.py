"""Chooses what llama.cpp is compiled for: CUDA, Metal or the CPU alone."""

import hashlib
import itertools
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scripts.bootstrap.steps import SetupError

SETTINGS = ("THINKSTRICT_BACKEND", "CMAKE_ARGS")
KERNELS = Path(__file__).with_name("kernels.cmake")

_FLAGS = {"cuda": ("-DGGML_CUDA=ON",), "metal": ("-DGGML_METAL=ON",), "cpu": ("-DGGML_METAL=OFF",)}
_NO_IMAGES = "-DLLAVA_BUILD=OFF"


@dataclass(frozen=True)
class Machine:
    system: str
    architecture: str
    cpu: str
    gpus: str = ""  # the names of the NVIDIA GPUs
    nvcc: str = ""
    toolkit: str = ""  # the output of `nvcc --version`


@dataclass(frozen=True)
class Build:
    backend: str
    reason: str
    flags: tuple[str, ...]
    key: str  # builds with the same key give the same wheel


def choose(machine: Machine, version: str, env: Mapping[str, str]) -> Build:
    backend, reason = _backend(machine, env.get("THINKSTRICT_BACKEND", "").lower())
    flags = (*_FLAGS[backend], _NO_IMAGES, *shlex.split(env.get("CMAKE_ARGS", "")))
    # llama.cpp compiles for the exact CPU and GPUs that it finds, so they are part of the wheel's cache key.
    target = [machine.system, machine.architecture, machine.cpu, KERNELS.read_text("utf-8")]
    if backend == "cuda":
        flags = (f"-DCMAKE_CUDA_COMPILER={machine.nvcc}", *flags)
        target += [machine.gpus, machine.toolkit]
    digest = hashlib.sha256(repr((flags, target)).encode()).hexdigest()[:12]
    return Build(backend, reason, flags, f"{version}-{backend}-{digest}")


def _backend(machine: Machine, demanded: str) -> tuple[str, str]:
    if demanded and demanded not in _FLAGS:
        raise SetupError(f"THINKSTRICT_BACKEND is {demanded!r}; choose one of {', '.join(_FLAGS)}")
    if demanded == "cuda" and not machine.nvcc:
        raise SetupError(
            "THINKSTRICT_BACKEND is cuda, and nvcc is not found; install the CUDA toolkit or set CUDA_HOME"
        )
    cases = [
        (demanded, demanded, "THINKSTRICT_BACKEND says so"),
        ((machine.system, machine.architecture) == ("Darwin", "arm64"), "metal", "this is Apple silicon"),
        (machine.gpus and machine.nvcc, "cuda", "there is an NVIDIA GPU and a CUDA toolkit"),
        (machine.gpus, "cpu", "there is an NVIDIA GPU but no nvcc; install the CUDA toolkit to use it"),
        (machine.nvcc, "cpu", "there is a CUDA toolkit but no NVIDIA GPU"),
        (True, "cpu", "no NVIDIA or Apple GPU was found"),
    ]
    return next((backend, reason) for holds, backend, reason in cases if holds)


def probe() -> Machine:
    nvcc = _nvcc()
    gpus = _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
    return Machine(platform.system(), platform.machine(), _cpu(), gpus, nvcc, nvcc and _output(nvcc, "--version"))


def glance() -> list[object]:
    """A quick fingerprint of what decides the build. It does not run nvidia-smi: waking a GPU can take seconds."""
    driver = [shutil.which("nvidia-smi"), Path("/dev/nvidiactl").exists()]
    toolkit = _nvcc() and str(Path(_nvcc()).resolve()) if driver[0] else ""
    return [_cpu(), KERNELS.read_text("utf-8"), toolkit, *driver, *(os.environ.get(name, "") for name in SETTINGS)]


def _nvcc() -> str:
    homes = filter(None, (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda", "/opt/cuda"))
    places = [os.environ.get("CUDACXX") or "nvcc", *(f"{home}/bin/nvcc" for home in homes)]
    return next(filter(None, map(shutil.which, places)), "")


def _cpu() -> str:
    if platform.system() != "Linux":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    with Path("/proc/cpuinfo").open() as lines:
        first_core = itertools.takewhile(str.strip, lines)
        traits = [line for line in first_core if line.startswith(("model name", "flags", "Features", "CPU part"))]
    return "".join([*traits, *platform.libc_ver()])


def _output(*command: str) -> str:
    """The command's output. Empty if the program is missing or fails, as nvidia-smi does without a GPU."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
