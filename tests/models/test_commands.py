import os
import platform
import re
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from scripts.launch import COMMAND
from tests.architectures import tiny_model
from tests.servers import real_server
from thinkstrict.cli.doctor import doctor
from thinkstrict.cli.models import models
from thinkstrict.cli.pull import pull
from thinkstrict.engine.worker.fitting.planner import Gpu
from thinkstrict.engine.worker.llama import devices


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(arguments))


@pytest.fixture(scope="module")
def tiny():
    """Made before each test moves the cache folder, which holds its chat template."""
    return tiny_model("qwen3")


@pytest.fixture
def nvidia_gpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA H100\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(platform, "system", lambda: "Linux")


def test_pull_prints_only_the_path_and_models_then_shows_it_present(hub, home):
    (home / "models.toml").write_text('[models.mine]\nsources = [{ repo = "me/mine", file = "a.gguf" }]')
    hub.files["me/mine/a.gguf"] = b"GGUF" * 1000
    assert run(models).stdout.splitlines()[-1].split()[:2] == ["mine", "no"]
    assert run(pull, "mine").stdout == f"{home / 'models/me/mine/a.gguf'}\n"
    listed = run(models).stdout
    assert listed.splitlines()[-1].split()[:3] == ["mine", "4.0", "kB"]
    assert "smollm3-3b (default)" in listed


def test_the_gpus_listed_agree_with_llama_cpp():
    import llama_cpp

    assert bool(devices.gpus()) == llama_cpp.llama_supports_gpu_offload()


def test_doctor_says_how_to_rebuild_for_a_gpu_that_the_build_cannot_use(nvidia_gpu, monkeypatch):
    monkeypatch.setattr(devices, "gpus", list)
    result = run(doctor)
    assert result.exit_code == 1
    assert "NVIDIA H100" in result.stdout
    assert "THINKSTRICT_BACKEND=cuda scripts/run" in result.stdout


def test_doctor_is_content_when_the_build_uses_the_gpu(nvidia_gpu, monkeypatch):
    monkeypatch.setattr(devices, "gpus", lambda: [Gpu("CUDA0", "NVIDIA H100", 8 << 30, 8 << 30)])
    result = run(doctor)
    assert result.exit_code == 0
    assert "NVIDIA H100 (CUDA0, 8.0 GiB free)" in result.stdout


def test_doctor_reports_a_faulty_models_toml_beside_the_rest(home):
    (home / "models.toml").write_text("colour = 1")
    result = run(doctor)
    assert result.exit_code == 1
    assert "colour: unknown key" in result.stdout
    assert "offload" in result.stdout


@pytest.mark.parametrize(("options", "lines"), [([], 1), (["--gpu-layers", 0], 0)])
def test_start_up_says_in_one_line_that_a_gpu_goes_unused(nvidia_gpu, tiny, options, lines):
    if devices.gpus():
        pytest.skip("this build has a GPU")
    with real_server("--model", tiny, "--threads", 1, *options) as server:
        assert len(re.findall(r"GPU \(NVIDIA H100\) that this build can't use.*-DGGML_CUDA=ON", server.log())) == lines


@pytest.mark.parametrize("command", [["doctor"], ["ask", "Hi"]])
def test_a_build_that_does_not_load_is_no_traceback(tmp_path, tiny, command):
    (tmp_path / "libllama.so").write_text("")
    env = os.environ | {"LLAMA_CPP_LIB_PATH": str(tmp_path)}
    ended = subprocess.run([*COMMAND, *command, "--model", tiny], env=env, capture_output=True, text=True)
    assert ended.returncode
    assert "llama.cpp does not load" in ended.stdout + ended.stderr
    assert "Traceback" not in ended.stderr


def test_doctor_checks_a_model_with_each_kind_of_request(tiny):
    result = run(doctor, "--check", "--model", str(tiny), "--threads", "1", "--kv-type", "q8_0")
    assert re.search(r"placement +all 5 layers on", result.stdout)
    for label in ("a thought", "a schema", "a prefill", "four at once"):
        assert re.search(rf"{label} .*\d tokens a second", result.stdout), result.stdout
