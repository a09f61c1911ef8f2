"""Finds a model's GGUF on this machine, or fetches it from the first source that gives it."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from thinkstrict.errors import ModelError
from thinkstrict.models import hub
from thinkstrict.models.disk import MAKE_ROOM, home
from thinkstrict.models.entries import HubFile, LocalFile, Model, Safetensors, Source
from thinkstrict.models.errors import SourceError
from thinkstrict.progress import say

__all__ = ["fetch", "home", "present"]


def present(model: Model) -> Path | None:
    """The file of the first source that is on this machine. Uses no network."""
    return next(filter(None, map(_found, model.sources)), None)


def fetch(model: Model) -> Path:
    if path := present(model):
        return path
    failures: list[SourceError] = []
    for source in model.sources:
        if failures:
            say(f"Trying {source}, since {failures[-1].cause}")
        try:
            path = _obtain(source)
        except SourceError as failure:
            failures.append(failure)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            remedy = MAKE_ROOM if full else "set THINKSTRICT_HOME to a folder with room that you can write to"
            raise ModelError(
                f"{model.name} can't be stored in {home()} ({error.strerror or error}); {remedy}"
            ) from None
        else:
            _discard_abandoned(model)
            return path
    causes = ", and ".join(dict.fromkeys(failure.cause for failure in failures))
    raise ModelError(f"{model.name} can't be fetched: {causes}; {failures[-1].remedy}")


def _place(source: Source) -> Path:
    """Files are stored by source, so two names can share one, and a changed entry never finds a stale one."""
    match source:
        case LocalFile(path=path):
            return path
        case HubFile(repo=repo, file=file):
            return home() / "models" / repo / file
        case Safetensors(safetensors=repo, quantise=kind):
            return home() / "models" / repo / f"{repo.partition('/')[2]}-{kind}.gguf"


def _work(source: Source) -> Path:
    return Path(f"{_place(source)}.partial")


def _lock(source: Source) -> FileLock:
    return FileLock(f"{_place(source)}.lock")


def _found(source: Source) -> Path | None:
    if _place(source).is_file():
        return _place(source)
    return hub.cached(source.repo, source.file) if isinstance(source, HubFile) else None


def _obtain(source: Source) -> Path:
    if isinstance(source, LocalFile):
        raise SourceError(f"there is no file {source.path}", "check the path in models.toml")
    target, work, lock = _place(source), _work(source), _lock(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process, which is fetching {source}")
        lock.acquire()
    try:
        if not target.is_file():
            work.mkdir(exist_ok=True)
            _publish(_make(source, work), target)
            shutil.rmtree(work)
    finally:
        lock.release()
    return target


def _make(source: HubFile | Safetensors, work: Path) -> Path:
    if isinstance(source, HubFile):
        return hub.download(source.repo, source.file, work)
    from thinkstrict.models.conversion import convert  # numpy and gguf load only when a model is imported

    return convert(source, work)


def _publish(made: Path, target: Path) -> None:
    with made.open("r+b") as content:
        is_gguf = content.read(4) == b"GGUF"
        os.fsync(content.fileno())  # or a power cut could leave the name without the content
    if not is_gguf:
        made.unlink()
        raise SourceError(f"{target.name} is not a GGUF file", "check the repository and file in models.toml")
    made.replace(target)


def _discard_abandoned(model: Model) -> None:
    """Deletes what failed sources had begun, unless another process is at work on it."""
    for source in model.sources:
        if not isinstance(source, LocalFile) and _work(source).exists():
            with suppress(Timeout), _lock(source).acquire(blocking=False):
                shutil.rmtree(_work(source), ignore_errors=True)
