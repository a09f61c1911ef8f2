"""Checks a projector before it is loaded, and finds its largest tile and the memory that it needs."""

import ctypes
import functools
import os
from pathlib import Path

from llama_cpp import mtmd_cpp as mtmd

from thinkstrict.engine.worker.fitting.planner import RAM, Gpu, Need
from thinkstrict.engine.worker.llama import errors
from thinkstrict.engine.worker.llama.cpp_maps import Map
from thinkstrict.engine.worker.llama.devices import handle_of, name_of
from thinkstrict.engine.worker.llama.library import log_callback

EMBEDDING_BYTES = 256 << 20  # of encoded tiles that are kept
_MOST_TOKENS = 2048  # of a tile whose size follows the image's. The encoder's time grows with the square of this
_SAMPLE_TOKENS = 256
_WHOLE_TILE = 512  # the most tokens of a tile that must fit in one pass, as in llama-server


class _Usage(ctypes.Structure):
    _fields_ = [("bytes", Map), ("most_tokens", ctypes.c_int), ("is_non_causal", ctypes.c_bool)]

    def by_device(self) -> dict[str | None, int]:
        return {name_of(entry[0]): entry[1] for entry in self.bytes.entries(2)}


class ProjectorFile:
    def __init__(self, path: Path) -> None:
        mtmd.mtmd_log_set(log_callback, ctypes.c_void_p())
        self.path = path
        if not path.is_file():
            raise errors.LlamaError(f"there is no projector {path}; check --mmproj, or mmproj in models.toml")
        errors.forget()
        if not (usage := self._usage(_parameters(None, 1))).by_device():
            raise self.failure()
        if not mtmd.mtmd_get_cap_from_file(os.fsencode(path)).inp_vision:
            raise errors.LlamaError(f"the projector {path} is not for images")
        self.whole_tile = _WHOLE_TILE * usage.is_non_causal  # if its tokens attend both ways, a tile needs one pass
        self._own_most: int = usage.most_tokens  # -1 where tiles have a fixed size
        self._most_tokens = min(self._own_most, self.whole_tile or _MOST_TOKENS)
        self.needs = functools.cache(self._needs)

    def failure(self) -> errors.LlamaError:
        return errors.LlamaError(f"the projector {self.path} does not load with this model: {errors.cause()}")

    def parameters(self, gpu: Gpu | None, threads: int) -> mtmd.mtmd_context_params:
        return _parameters(gpu, threads, self._most_tokens if self._most_tokens < self._own_most else -1)

    def _needs(self, gpu: Gpu | None) -> list[tuple[str | None, Need]]:
        """By a device's name. llama.cpp sizes its buffers for a middling tile, so they are scaled to the largest."""
        sample = _SAMPLE_TOKENS if self._most_tokens > _SAMPLE_TOKENS else -1
        weights, totals = (
            self._usage(_parameters(gpu, 1, sample, reserves=reserves)).by_device() for reserves in (False, True)
        )
        needs: list[tuple[str | None, Need]] = [(RAM, Need(cache=EMBEDDING_BYTES))]
        for device, total in totals.items():
            buffers = (total - weights.get(device, 0)) * max(1, self._most_tokens / _SAMPLE_TOKENS)
            needs.append((device, Need(weights.get(device, 0), 0, int(buffers))))
        return needs

    def _usage(self, params: mtmd.mtmd_context_params) -> _Usage:
        function = mtmd._libmtmd["_Z21mtmd_get_memory_usagePKc19mtmd_context_params"]
        function.restype = _Usage
        usage: _Usage = function(os.fsencode(self.path), params)
        return usage


def _parameters(
    gpu: Gpu | None, threads: int, most_tokens: int = -1, *, reserves: bool = True
) -> mtmd.mtmd_context_params:
    params: mtmd.mtmd_context_params = mtmd.mtmd_context_params_default()
    device = ctypes.c_void_p(handle_of(gpu) if gpu else None)
    params.use_gpu, params.device, params.n_threads = bool(gpu), device, threads
    params.image_max_tokens, params.warmup, params.print_timings = most_tokens, reserves, False
    return params
