"""Looks in the user's Hugging Face cache, with no network."""

from pathlib import Path

from huggingface_hub import constants


def cached(repo: str, file: str) -> Path | None:
    """The file, if another program has put it there."""
    return next((folder / file for folder in snapshot(repo) if (folder / file).is_file()), None)


def snapshot(repo: str) -> list[Path]:
    """The folder of the repository's main branch, if it is there."""
    folder = Path(constants.HF_HUB_CACHE) / f"models--{repo.replace('/', '--')}"
    return [folder / "snapshots" / main.read_text().strip() for main in folder.glob("refs/main")]


def repositories() -> list[str]:
    folders = sorted(Path(constants.HF_HUB_CACHE).glob("models--*--*"))
    return [each.name.removeprefix("models--").replace("--", "/") for each in folders]
