"""How the worker is to load a model, and what it says about the model once it has."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    path: Path
    context: int
    parallel: int = 4
    threads: int | None = None
    gpu_layers: int = -1  # all


@dataclass(frozen=True)
class ModelInfo:
    """What the parent process needs to know of the loaded model."""

    context: int
    placement: str  # what runs where, in words
    chat_template: str | None
    bos: str
    eos: str
    specials: frozenset[str]  # spellings that are tokens of their own
    ends: frozenset[str]  # those of them that end a turn
