"""Builds llama-server, and says how to start it."""

import os
import subprocess
import sys
from pathlib import Path

from scripts.benchmarks.harness.client import CONTEXT
from scripts.bootstrap import backend
from scripts.bootstrap.project import cache, llama_source_folder, llama_version
from thinkstrict.engine.worker.llama.model import default_threads

NGRAMS = ("--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "3")


def command(binary: Path, model: Path, parallel: int) -> list[str]:
    slots = ["--parallel", parallel, "--kv-unified"] if parallel > 4 else []  # by default it has four, unified
    options = ["--model", model, "-c", CONTEXT, "--threads", default_threads(), "--host", "127.0.0.1", "--port", 0]
    return [str(part) for part in (binary, *options, *slots)]


def build() -> Path:
    """From the source of our own library, for the same backend and with the same kernels."""
    ours = backend.choose(backend.probe(), llama_version(), os.environ)
    folder = cache() / "llama-server" / ours.key
    source = llama_source_folder() / "vendor" / "llama.cpp"
    if not source.is_dir():
        sys.exit("llama.cpp's source is not unpacked; run scripts/test once")
    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DLLAMA_USE_PREBUILT_UI=OFF", "-DLLAMA_OPENSSL=OFF", *ours.flags]
    flags.append(f"-DCMAKE_PROJECT_ggml_INCLUDE={backend.KERNELS}")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}  # set-up's CMake
    subprocess.run(["cmake", "-S", source, "-B", folder, *flags], check=True, stdout=subprocess.DEVNULL, env=env)
    jobs = f"-j{os.cpu_count()}"
    subprocess.run(["cmake", "--build", folder, "--target", "llama-server", jobs], check=True, env=env)
    return folder / "bin" / "llama-server"
