"""Lists the GPUs that this build of llama.cpp can offload to."""

import ctypes
import string
import sys

from thinkstrict.engine.worker.fitting.planner import Gpu
from thinkstrict.engine.worker.llama.library import ggml, start

_DISCRETE, _INTEGRATED = 1, 2  # ggml_backend_dev_type

ggml.ggml_backend_dev_count.restype = ctypes.c_size_t
ggml.ggml_backend_dev_get.restype = ggml.ggml_backend_dev_by_name.restype = ctypes.c_void_p
ggml.ggml_backend_buft_get_device.restype = ctypes.c_void_p
ggml.ggml_backend_buft_is_host.restype = ctypes.c_bool
ggml.ggml_backend_dev_name.restype = ggml.ggml_backend_dev_description.restype = ctypes.c_char_p


def gpus() -> list[Gpu]:
    """Integrated GPUs count only where there is no other. Two backends may show the same card, so one is used."""
    start()
    count = ggml.ggml_backend_dev_count()
    devices = [ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(index))) for index in range(count)]
    for kind in (_DISCRETE, _INTEGRATED):
        if found := [_describe(each, kind) for each in devices if ggml.ggml_backend_dev_type(each) == kind]:
            return [gpu for gpu in found if gpu.name.rstrip(string.digits) == found[0].name.rstrip(string.digits)]
    return []


def handle_of(gpu: Gpu) -> int:
    handle: int = ggml.ggml_backend_dev_by_name(gpu.name.encode())
    return handle


def owner_of(buffer_type: int) -> str | None:
    """The name of the device whose memory such a buffer takes, or None for plain RAM."""
    pointer = ctypes.c_void_p(buffer_type)
    device = None if ggml.ggml_backend_buft_is_host(pointer) else ggml.ggml_backend_buft_get_device(pointer)
    return name_of(device)


def name_of(device: int | None) -> str | None:
    return ggml.ggml_backend_dev_name(ctypes.c_void_p(device)).decode() if device else None


def _describe(device: ctypes.c_void_p, kind: int) -> Gpu:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    ggml.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
    name, description = ggml.ggml_backend_dev_name(device), ggml.ggml_backend_dev_description(device)
    shares_ram = kind == _INTEGRATED or sys.platform == "darwin"  # llama.cpp lists Apple's GPU as a discrete one
    return Gpu(name.decode(), description.decode(errors="replace"), free.value, total.value, shares_ram)
