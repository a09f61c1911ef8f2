"""Starts llama.cpp quietly, and loads model files."""

import ctypes
import functools
import os
from collections import deque
from pathlib import Path

os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # otherwise each abort starts a debugger

import llama_cpp

_ERROR_LEVEL = 4
_errors: deque[str] = deque(maxlen=8)


class LlamaError(RuntimeError):
    """llama.cpp refused something. The message includes what it logged."""


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


@functools.cache
def start() -> None:
    llama_cpp.llama_log_set(_keep_errors, ctypes.c_void_p())
    llama_cpp.llama_backend_init()


def logged_cause() -> str:
    """The first error that llama.cpp logged since the last call; later ones only repeat that it failed."""
    cause = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return cause


def load_model(path: Path, *, gpu_layers: int = 0, vocabulary_only: bool = False) -> llama_cpp.llama_model_p:
    start()
    params = llama_cpp.llama_model_default_params()
    params.n_gpu_layers = gpu_layers
    params.vocab_only = vocabulary_only
    model: llama_cpp.llama_model_p | None = llama_cpp.llama_model_load_from_file(os.fsencode(path), params)
    if not model:
        cause = logged_cause()
        if any(sign in cause for sign in ("alloc", "out of memory")):
            raise LlamaError(f"{path} does not fit in memory ({cause}); use a smaller model or fewer --gpu-layers")
        raise LlamaError(f"{path} does not load as a GGUF model ({cause}); delete it and fetch it again")
    return model
