"""A program that quantises a GGUF with llama.cpp: quantiser.py SOURCE TARGET TYPE.

It has a process of its own because the call takes minutes, ignores Ctrl-C, and aborts on some errors.
"""

import ctypes
import os
import signal
import sys


def main(source: str, target: str, kind: str) -> int:
    for name in ("SIGINT", "SIGPIPE"):  # if the parent dies, SIGPIPE ends this process at its next log line
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")
    import llama_cpp

    # llama.cpp's own logger writes every level to stderr, where the parent reads the progress.
    llama_cpp.llama_log_set(ctypes.cast(0, llama_cpp.llama_log_callback), None)
    llama_cpp.llama_backend_init()
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    return int(llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
