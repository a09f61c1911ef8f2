from dataclasses import replace

import pytest

from scripts.bootstrap import backend
from scripts.bootstrap.backend import Machine, choose
from scripts.bootstrap.steps import SetupError

PLAIN = Machine("Linux", "x86_64", "avx2")
CUDA = replace(PLAIN, gpus="NVIDIA H100", nvcc="/cuda/bin/nvcc", toolkit="13.0")


@pytest.mark.parametrize(
    ("machine", "chosen", "reason"),
    [
        (PLAIN, "cpu", "no NVIDIA or Apple GPU"),
        (CUDA, "cuda", "GPU and a CUDA toolkit"),
        (replace(CUDA, gpus=""), "cpu", "toolkit but no NVIDIA GPU"),
        (replace(CUDA, nvcc=""), "cpu", "install the CUDA toolkit"),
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


def test_the_user_can_choose_the_backend_and_their_flags_come_last():
    build = choose(CUDA, "1.0", {"THINKSTRICT_BACKEND": "CPU", "CMAKE_ARGS": "-DGGML_VULKAN=ON"})
    assert (build.backend, build.flags[-1]) == ("cpu", "-DGGML_VULKAN=ON")


@pytest.mark.parametrize(("demanded", "said"), [("tpu", "choose one of cuda, metal, cpu"), ("cuda", "nvcc is not")])
def test_a_backend_that_cannot_be_built_is_refused(demanded, said):
    with pytest.raises(SetupError, match=said):
        choose(PLAIN, "1.0", {"THINKSTRICT_BACKEND": demanded})


def test_whatever_changes_the_wheel_changes_its_key():
    machines = [PLAIN, CUDA, replace(PLAIN, cpu="avx512"), replace(CUDA, gpus="A100"), replace(CUDA, toolkit="12.4")]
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
    assert choose(replace(CUDA, gpus=""), "1.0", {}).key == choose(PLAIN, "1.0", {}).key


@pytest.mark.parametrize(("script", "gpus"), [("echo H100", "H100"), ("echo No devices were found; exit 6", "")])
def test_a_gpu_counts_only_if_its_driver_answers(tmp_path, monkeypatch, script, gpus):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert backend.probe().gpus == gpus
