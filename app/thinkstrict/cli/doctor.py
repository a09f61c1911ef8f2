"""The doctor command."""

import platform
import subprocess

import typer

from thinkstrict.cli import options

_REBUILD = (
    "  In a checkout:  THINKSTRICT_BACKEND={backend} scripts/run doctor\n"
    "  Elsewhere:      CMAKE_ARGS=-DGGML_{flag}=ON pip install --force-reinstall --no-deps --no-cache-dir "
    "llama-cpp-python=={version}"
)
_NEEDS = {
    "cuda": "Check CUDA_VISIBLE_DEVICES, install a CUDA toolkit no newer than the driver, and rebuild:",
    "metal": "Use a Python built for arm64, and rebuild:",
}


def doctor(config: options.Config = None) -> None:
    """Say what this machine can offload to, and what to mend. Exits with 1 if there is something to mend."""
    from importlib.metadata import version

    from thinkstrict.errors import ModelError
    from thinkstrict.models.catalog import load_catalog
    from thinkstrict.models.store import home, present

    llama = version("llama-cpp-python")
    problems = []
    facts = {
        "thinkstrict": f"Python {platform.python_version()} on {platform.system()} {platform.machine()}",
        "engine": f"llama-cpp-python {llama}",
    }
    try:
        from thinkstrict.engine.worker.llama.devices import gpus

        usable = gpus()
    except (RuntimeError, OSError) as error:  # as when a CUDA build has lost its libraries
        problems.append(f"llama.cpp does not load: {error}\nDelete .venv and run scripts/run, or reinstall it.")
    else:
        facts["offload"] = ", ".join(usable) or "none; models run on the CPU"
        if not usable and (fitted := _fitted_gpu()):
            name, backend = fitted
            rebuild = _REBUILD.format(backend=backend, flag=backend.upper(), version=llama)
            problems.append(f"This machine has a GPU ({name}) that this build can't use.\n{_NEEDS[backend]}\n{rebuild}")

    facts["home"] = str(home())
    try:
        model = load_catalog(config).resolve(None)
    except ModelError as error:
        problems.append(str(error))
    else:
        facts["model"] = f"{model.name}, " + (f"at {path}" if (path := present(model)) else "fetched at first use")

    for label, fact in facts.items():
        print(f"{label:<13}{fact}")
    print("", "\n\n".join(problems) or "Nothing to mend.", sep="\n")
    if problems:
        raise typer.Exit(1)


def _fitted_gpu() -> tuple[str, str] | None:
    """The GPU that the machine itself reports, and the backend that would drive it."""
    # Under Rosetta the architecture reads x86_64, and the kernel's version still tells.
    if platform.system() == "Darwin" and "ARM64" in platform.version():
        return "Apple silicon", "metal"
    try:
        command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return (", ".join(names), "cuda") if names else None
