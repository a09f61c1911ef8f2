"""Installs nvcc and the CUDA libraries from NVIDIA's Python packages, for a machine that has a GPU and no toolkit."""

import shutil
from pathlib import Path

from scripts.bootstrap import steps
from scripts.bootstrap.project import cache
from scripts.bootstrap.venv import CHECK_NETWORK, Venv

VERSION = "13.0"  # the first whose package has nvcc
LEAST_DRIVER, LEAST_ARCHITECTURE = 580, 75
_PARTS = "nvcc,crt,nvvm,cccl,cudart,cublas,nvml"


def folder() -> Path:
    """The compiled llama.cpp loads its libraries from here, so it is in the cache that all clones share."""
    return cache() / f"cuda-{VERSION}"


def install(venv: Venv) -> None:
    if folder().exists():
        return
    draft = Path(f"{folder()}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    command = venv.pip("install", "--no-cache-dir", "--target", draft, f"cuda-toolkit[{_PARTS}]=={VERSION}.*")
    steps.run(f"downloading NVIDIA's CUDA {VERSION} compiler and libraries, about 600 MB", command, CHECK_NETWORK)
    toolkit = draft / "nvidia" / f"cu{VERSION.partition('.')[0]}"
    # The packages leave out the names by which nvcc and CMake look for libraries.
    for library in list(toolkit.glob("lib/*.so.*")):
        if not (plain := library.with_name(library.name.partition(".so.")[0] + ".so")).exists():
            plain.symlink_to(library.name)
    (toolkit / "lib64").symlink_to("lib")
    toolkit.replace(folder())
    shutil.rmtree(draft)
