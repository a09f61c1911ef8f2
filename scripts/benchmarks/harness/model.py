"""The `--model` option, and the GGUF file that it names."""

import argparse
from pathlib import Path

from thinkstrict.models.catalog import load_catalog
from thinkstrict.models.store import fetch


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="smollm3-3b", help="a name or a GGUF file")


def model_file(name: str) -> Path:
    """The model's GGUF file, which is downloaded if it is missing."""
    return fetch(load_catalog().resolve(name))
