"""Brings .venv up to date, doing only the steps that are not recorded as finished."""

import fcntl
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.bootstrap import backend, cuda, llama
from scripts.bootstrap.project import LLAMA, ROOT, cache, llama_source_folder, llama_version
from scripts.bootstrap.steps import SetupError, say
from scripts.bootstrap.venv import Venv


def ready(*, development: bool, slow: bool = False, root: Path = ROOT) -> Venv:
    """Sets up the project's .venv if needed, and returns it. Exits with a message if set-up fails."""
    venv = Venv(root / ".venv")
    try:
        wanted = _wanted(root, development)
        wanted |= {"slow": wanted["project"]} if slow else {}
        has_source = not development or llama_source_folder(root).exists()
        has_toolkit = not venv.recorded().get("toolkit") or cuda.folder().exists()
        if not (venv.is_sound() and wanted.items() <= venv.recorded().items() and has_source and has_toolkit):
            with _alone():
                _set_up(venv, root, wanted)
    except (SetupError, OSError) as error:
        sys.exit(f"set-up: {error}")
    except KeyboardInterrupt:
        say("interrupted; run this again to carry on")
        sys.exit(130)
    return venv


def _wanted(root: Path, development: bool) -> dict[str, str]:
    """The entries that .venv's record of finished steps has when set-up is complete."""
    project = hashlib.sha256((root / "pyproject.toml").read_bytes()).hexdigest()
    machine = hashlib.sha256(repr([llama_version(root), backend.glance()]).encode()).hexdigest()
    return {"machine": machine, "project": project} | ({"development": project} if development else {})


def _set_up(venv: Venv, root: Path, wanted: dict[str, str]) -> None:
    version = llama_version(root)
    build = backend.choose(machine := backend.probe(), version, os.environ)
    if not venv.is_sound():
        venv.create()
    if build.needs_toolkit:
        cuda.install(venv)
    if venv.recorded().get("build") != build.key:
        wheel = llama.wheel(venv, version, build)
        venv.install(f"{LLAMA} for {build.backend.upper()}", "--no-deps", "--force-reinstall", wheel)
    if build.backend == "cuda":
        cuda.link(venv, cuda.folder() if build.needs_toolkit else Path(machine.nvcc).resolve().parent.parent)
    venv.record(build=build.key, toolkit=cuda.VERSION * build.needs_toolkit, machine=wanted["machine"])

    development = "development" in wanted
    if not wanted.items() <= venv.recorded().items():
        what, extra = ("the development tools", "[dev,ocr]") if development else ("its dependencies", "[ocr]")
        extra = "[dev,ocr,clients,ray]" if "slow" in wanted else extra
        venv.install(f"thinkstrict and {what}", "--editable", f"{root}{extra}")
        venv.record(**wanted)
    if development:
        llama.unpack(venv, version, llama_source_folder(root))


@contextmanager
def _alone() -> Iterator[None]:
    """A file lock that allows one set-up at a time, since all of a user's clones share the cache."""
    cache().mkdir(parents=True, exist_ok=True)
    with (cache() / "setup.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another set-up to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
