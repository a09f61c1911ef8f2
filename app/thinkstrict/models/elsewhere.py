"""Finds the GGUFs that are already on this machine in Ollama's, LM Studio's and Hugging Face's folders, or in ours."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thinkstrict.models import hub_cache
from thinkstrict.models.disk import home
from thinkstrict.models.entries import Reference
from thinkstrict.models.gguf_files import pick, tag_of, whole_models

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMA_PROJECTOR = "application/vnd.ollama.image.projector"


def find(reference: Reference) -> Path | None:
    if reference.store == "ollama":
        return dict(_in_ollama()).get(f"{reference.name}:{reference.tag or 'latest'}".lower())
    if reference.store == "lmstudio":
        folders = [root / reference.name for root in _lm_studio_folders()]
    else:
        folders = folders_of(reference.name)
    files = {file: folder / file for folder in reversed(folders) for file in _models_in(folder)}
    return files.get(pick(sorted(files), reference.tag) or "")


def folders_of(repo: str) -> list[Path]:
    """Where a Hugging Face repository's files may be: in our folder, or else in the user's cache."""
    return [home() / "models" / repo, *hub_cache.snapshot(repo)]


def everything() -> dict[str, Path]:
    """By the reference that names each."""
    folders = [(f"{each.parent.name}/{each.name}", each) for each in sorted(home().glob("models/*/*"))]
    folders += [(repo, folder) for repo in hub_cache.repositories() for folder in hub_cache.snapshot(repo)]
    for root in _lm_studio_folders():
        folders += [(f"lmstudio:{each.parent.name}/{each.name}", each) for each in sorted(root.glob("*/*"))]
    found = {f"{name}:{tag_of(file)}": folder / file for name, folder in folders for file in _models_in(folder)}
    return found | {f"ollama:{name}": path for name, path in _in_ollama()}


def projector_in_ollama(weights: Path) -> Path | None:
    """The projector that a manifest lists with these weights, if they are one of Ollama's blobs."""
    root = weights.parent.parent
    manifests = (each for each in root.glob("manifests/*/*/*/*") if weights in _blobs(root, each, _OLLAMA_WEIGHTS))
    return next((blob for each in manifests for blob in _blobs(root, each, _OLLAMA_PROJECTOR)), None)


def files_in(folder: Path) -> list[str]:
    files = (each.relative_to(folder) for each in folder.rglob("*") if each.is_file())
    return [each.as_posix() for each in files if each.parent.suffix != ".partial"]


def _models_in(folder: Path) -> list[str]:
    return whole_models(files_in(folder))


def _lm_studio_folders() -> list[Path]:
    return [Path.home() / ".lmstudio/models", Path.home() / ".cache/lm-studio/models"]


def _in_ollama() -> Iterator[tuple[str, Path]]:
    """Names as `ollama list` shows them, in lower case. A manifest is at HOST/OWNER/MODEL/TAG, and lists blobs."""
    moved = os.environ.get("OLLAMA_MODELS")
    for root in [Path(moved)] if moved else [Path("/usr/share/ollama/.ollama/models"), Path.home() / ".ollama/models"]:
        with suppress(PermissionError):  # the service's folder may belong to its own user
            for manifest in sorted(root.glob("manifests/*/*/*/*")):
                name = "/".join(manifest.parts[-4:-1]).removeprefix("registry.ollama.ai/").removeprefix("library/")
                for blob in _blobs(root, manifest, _OLLAMA_WEIGHTS):
                    yield f"{name}:{manifest.name}".lower(), blob


def _blobs(root: Path, manifest: Path, kind: str) -> list[Path]:
    """None for a model that runs in the cloud, or for a file that is no manifest."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        digests = (each["digest"] for each in json.loads(manifest.read_bytes())["layers"] if each["mediaType"] == kind)
        return [blob for each in digests if (blob := root / "blobs" / each.replace(":", "-")).is_file()][:1]
    return []
