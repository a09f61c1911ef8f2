"""Lists the devices that this build of llama.cpp can offload to."""

import ctypes

from thinkstrict.engine.worker.llama.library import start

_GPU_KINDS = (1, 2)  # ggml_backend_dev_type: discrete and integrated GPUs


def gpus() -> list[str]:
    """The GPUs' names, such as "NVIDIA H100 (CUDA0)". Empty for a CPU build, and for a GPU build that finds none."""
    start()
    from llama_cpp import llama_cpp  # imported late, since library.py must set environment variables first

    # The bindings leave out ggml's device list. Its symbols are reached through the library that links them.
    ggml = ctypes.CDLL(llama_cpp._lib._name)
    ggml.ggml_backend_dev_count.restype = ctypes.c_size_t
    ggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    ggml.ggml_backend_dev_name.restype = ggml.ggml_backend_dev_description.restype = ctypes.c_char_p
    devices = [
        ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        for index in range(ggml.ggml_backend_dev_count())
    ]
    return [
        f"{ggml.ggml_backend_dev_description(device).decode()} ({ggml.ggml_backend_dev_name(device).decode()})"
        for device in devices
        if ggml.ggml_backend_dev_type(device) in _GPU_KINDS
    ]
