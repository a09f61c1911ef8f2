"""The lines are as llama.cpp's source logs them."""

import pytest

from tests.scripted import tagged
from thinkstrict.engine.worker.llama import errors
from thinkstrict.engine.worker.llama.matcher import Matcher

METAL = [
    "ggml_metal_synchronize: error: command buffer 0 failed with status 5",
    "error: Insufficient Memory (00000008)",
]


def log(lines):
    errors.forget()
    for line in lines:
        errors.keep(4, f"{line}\n".encode())


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (METAL, "memory ran out; close other programs, or lower --ctx or --gpu-layers (error: Insufficient Memory"),
        (["CUDA error: out of memory", "  current device: 0", "ggml-cuda.cu:97: CUDA error"], "memory ran out"),
        (["vk::Device::allocateMemory: ErrorOutOfDeviceMemory"], "memory ran out"),
        (
            ["CUDA error: the provided PTX was compiled with an unsupported toolchain."],
            "NVIDIA's driver is missing, or",
        ),
        (["CUDA error: no kernel image is available for execution on the device"], "this build is for another GPU"),
        (["CUDA error: misaligned address", "  current device: 0", "x"], "CUDA error: misaligned address; current"),
    ],
)
def test_the_line_that_explains_a_failure_is_found(lines, said):
    log(lines)
    assert errors.cause().startswith(said)
    assert errors.has_gpu_fault() == (lines is METAL)


def test_an_earlier_error_is_not_blamed_for_a_later_failure():
    words = tagged()
    log(["CUDA error: out of memory"])
    with pytest.raises(errors.LlamaError) as raised:
        Matcher.load(words, "root ::= missing")
    assert "memory" not in str(raised.value)
