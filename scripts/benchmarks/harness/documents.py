"""Reads the labelled documents. One is {set, id, split, instruction, text, schema, expected}."""

import itertools
import json
import lzma
from collections import defaultdict
from pathlib import Path
from typing import Any

from scripts.benchmarks.harness.client import Json


def read_sets(path: Path, split: str) -> list[list[Json]]:
    sets: defaultdict[str, list[Json]] = defaultdict(list)
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        for document in map(json.loads, lines):
            if document["split"] == split:
                sets[document["set"]].append(document)
    return list(sets.values())


def interleaved(sets: list[list[Json]]) -> list[Json]:
    """One document of each set in turn, until the smallest set ends."""
    return list(itertools.chain(*zip(*sets, strict=False)))


def prompt_for(document: Json) -> str:
    return f"{document['instruction']}\n\n{document['text']}"


def normal(value: Any) -> Any:
    """Strings are compared by their letters and digits, in any case. One that has neither counts as absent."""
    return ("".join(filter(str.isalnum, value.casefold())) or None) if isinstance(value, str) else value
