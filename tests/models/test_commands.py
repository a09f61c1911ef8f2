import os
import platform

import pytest
import typer
from typer.testing import CliRunner

from thinkstrict.cli.doctor import doctor
from thinkstrict.cli.models import models
from thinkstrict.cli.pull import pull
from thinkstrict.engine.worker.llama import devices


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(arguments))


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
    monkeypatch.setattr(devices, "gpus", lambda: ["NVIDIA H100 (CUDA0)"])
    result = run(doctor)
    assert result.exit_code == 0
    assert "NVIDIA H100 (CUDA0)" in result.stdout


def test_doctor_reports_a_faulty_models_toml_beside_the_rest(home):
    (home / "models.toml").write_text("colour = 1")
    result = run(doctor)
    assert result.exit_code == 1
    assert "colour: unknown key" in result.stdout
    assert "offload" in result.stdout
