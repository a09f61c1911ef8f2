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
    """It is in the cache that all clones share. llama.cpp needs its libraries at run time too."""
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


def link(venv: Venv, toolkit: Path) -> None:
    """llama.cpp looks for libraries only in its own folder and in the system's, so they get links in the first."""
    for own in venv.folder.glob("lib/python*/site-packages/llama_cpp/lib"):
        for library in [*toolkit.glob("lib64/libcudart.so.*"), *toolkit.glob("lib64/libcublas*.so.*")]:
            (own / library.name).unlink(missing_ok=True)
            (own / library.name).symlink_to(library)
