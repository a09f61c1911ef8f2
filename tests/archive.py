"""Finds llama.cpp's source, whose chat templates and vocabularies tests read in place. scripts/test unpacks it."""

import functools
from pathlib import Path

import pytest

from scripts.bootstrap.project import llama_source_folder
from thinkstrict.engine.worker.llama.vocabulary import Vocabulary


def llama_source() -> Path:
    """The vendor/llama.cpp folder of llama-cpp-python's source archive. Skips the test, or module, without it."""
    folder = llama_source_folder() / "vendor" / "llama.cpp"
    if not folder.is_dir():
        pytest.skip(f"llama.cpp's source is not in {folder}; scripts/test puts it there", allow_module_level=True)
    return folder


@functools.cache
def archived_vocabulary(name):
    """One of its real vocabularies, such as "qwen35"."""
    return Vocabulary.of_file(llama_source() / "models" / f"ggml-vocab-{name}.gguf")
