"""Keeps the errors that llama.cpp logs, and finds the cause of a failure among them."""

import ctypes
import re
from collections.abc import Callable

_ERROR_LEVEL, _MOST_KEPT = 4, 64
_NO_MEMORY = "memory ran out; close other programs, or lower --ctx or --gpu-layers"
#: Words in an error, and what they mean for the user.
_MEANINGS = {
    "driver version is insufficient|unsupported toolchain|forward compatibility": (
        "NVIDIA's driver is missing, or too old for this build; update it, or rebuild with an older CUDA toolkit"
    ),
    "driver/library version mismatch|unsupported display driver": "NVIDIA's driver has changed; restart the machine",
    "no kernel image|has no device code": "this build is for another GPU; rebuild it",
    "out ?of ?(device ?|host ?)?memory|insufficient memory|(failed|unable) to allocate|bad_alloc": _NO_MEMORY,
}
_GPU_FAULT = "failed with status"  # Metal logs this, and still reports that the pass succeeded

_errors: list[str] = []
_callbacks: list[object] = []  # llama.cpp holds only their addresses


class LlamaError(RuntimeError):
    """llama.cpp refused something. The message includes what it logged."""


def keep(level: int, text: bytes, _: object = None) -> None:
    """llama.cpp's log callback."""
    if level == _ERROR_LEVEL and len(_errors) < _MOST_KEPT:
        _errors.append(" ".join(text.decode(errors="replace").split()))


def forget() -> None:
    """Called before each call that may fail, so that an earlier error is not blamed for it."""
    _errors.clear()


def first_error() -> str:
    """Most later ones only repeat that the call failed."""
    return _errors[0] if _errors else ""


def known_cause() -> str:
    """The first error that has a known meaning, with that meaning. Empty if there is none."""
    meanings = ((error, words) for error in _errors for words in _MEANINGS if re.search(words, error, re.IGNORECASE))
    return next((f"{_MEANINGS[words]} ({error})" for error, words in meanings), "")


def cause() -> str:
    return known_cause() or "; ".join(_errors[:2]) or "no reason given"


def has_gpu_fault() -> bool:
    return any(_GPU_FAULT in error for error in _errors)


def on_abort(ggml: ctypes.CDLL, report: Callable[[str], None]) -> None:
    """Has `report` called with the cause before llama.cpp aborts. Its own message may be just "CUDA error"."""

    def aborting(message: bytes) -> None:
        keep(_ERROR_LEVEL, message)
        report(cause())

    _callbacks.append(ctypes.CFUNCTYPE(None, ctypes.c_char_p)(aborting))
    ggml.ggml_set_abort_callback(_callbacks[-1])
