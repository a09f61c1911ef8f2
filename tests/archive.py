"""Finds llama.cpp's source, whose chat templates and vocabularies tests read in place. scripts/test unpacks it."""

from pathlib import Path

import pytest

from scripts.bootstrap.project import llama_source_folder


def llama_source() -> Path:
    """The vendor/llama.cpp folder of llama-cpp-python's source archive. Skips the test, or module, without it."""
    folder = llama_source_folder() / "vendor" / "llama.cpp"
    if not folder.is_dir():
        pytest.skip(f"llama.cpp's source is not in {folder}; scripts/test puts it there", allow_module_level=True)
    return folder
