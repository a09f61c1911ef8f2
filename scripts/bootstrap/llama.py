"""Downloads and compiles llama-cpp-python, and keeps the results in the user's cache."""

import os
import shlex
import shutil
import tarfile
from pathlib import Path

from scripts.bootstrap import steps
from scripts.bootstrap.backend import KERNELS, UNUSED, Build
from scripts.bootstrap.project import LLAMA, cache
from scripts.bootstrap.venv import CHECK_NETWORK, Venv


def wheel(venv: Venv, version: str, build: Build) -> Path:
    """The wheel for this build, compiled unless it is in our cache.

    pip's own cache is not used: it ignores build flags, and would hand a CPU wheel to a machine with CUDA.
    """
    kept = cache() / "wheels" / build.key
    if not any(kept.glob("*.whl")):
        work = cache() / "builds" / build.key
        built = _compile(venv, version, build, work)
        kept.mkdir(parents=True, exist_ok=True)
        built.replace(kept / built.name)
        shutil.rmtree(work)
    return next(kept.glob("*.whl"))


def unpack(venv: Venv, version: str, folder: Path) -> None:
    if folder.exists():
        return
    archive = _archive(venv, version)
    steps.say(f"unpacking {archive.name}")
    draft = Path(f"{folder}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        tar.extractall(draft)
    next(draft.iterdir()).replace(folder)
    draft.rmdir()


def _archive(venv: Venv, version: str) -> Path:
    kept = cache() / "archives" / f"{LLAMA}-{version}.tar.gz"
    if not kept.exists():
        _install_build_tools(venv)  # pip needs them to read the archive's metadata
        draft = Path(f"{kept}.partial")
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--no-deps", "--no-build-isolation", "--no-binary", LLAMA, "--dest", str(draft)]
        command = venv.pip("download", *options, f"{LLAMA}=={version}")
        steps.run(f"downloading the source of {LLAMA} {version}", command, CHECK_NETWORK, _environment(venv))
        next(draft.iterdir()).replace(kept)
        draft.rmdir()
    return kept


def _compile(venv: Venv, version: str, build: Build, work: Path) -> Path:
    if not any(map(shutil.which, [*os.environ.get("CXX", "").split()[:1], "c++", "g++", "clang++"])):
        raise steps.SetupError(
            "llama.cpp needs a C++ compiler; install one (apt install build-essential, or xcode-select --install)"
        )
    # Each build gets its own copy of the source, because it writes its libraries into the source tree.
    # Object files are kept, so that an interrupted build can resume.
    unpack(venv, version, work / "source")
    _install_build_tools(venv)
    hooks = {"CMAKE_PROJECT_INCLUDE": UNUSED, "CMAKE_PROJECT_ggml_INCLUDE": KERNELS}
    options = ["--verbose", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--wheel-dir", str(work)]
    settings = [f"build-dir={work / 'objects'}"]
    settings += [f"cmake.define.{name}={shutil.copy2(file, work)}" for name, file in hooks.items()]
    other_backend = "" if build.backend == "cpu" else ", or set THINKSTRICT_BACKEND=cpu"
    steps.run(
        f"compiling llama.cpp for {build.backend.upper()}, as {build.reason}. This takes minutes, once",
        venv.pip("wheel", *options, *(f"--config-settings={setting}" for setting in settings), work / "source"),
        f"mend the error above (if memory ran out, set CMAKE_BUILD_PARALLEL_LEVEL=2){other_backend}",
        _environment(venv) | {"CMAKE_ARGS": shlex.join(build.flags)},
    )
    return next(work.glob("*.whl"))


def _install_build_tools(venv: Venv) -> None:
    if not venv.recorded().get("build_tools"):
        venv.install("the build tools", "scikit-build-core>=0.9.2", "cmake", "ninja")
        venv.record(build_tools="installed")


def _environment(venv: Venv) -> dict[str, str]:
    return os.environ | {"PATH": f"{venv.bin}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
