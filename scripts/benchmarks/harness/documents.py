"""Reads the labelled documents. One is {set, id, split, instruction, text, schema, expected}."""

import itertools
import json
import lzma
from collections import defaultdict
from pathlib import Path

from scripts.benchmarks.harness.client import Json
from thinkstrict.extraction import exact
from thinkstrict.extraction.evaluation.scoring import Score, Scorer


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


def scores_of(document: Json, answer: str | None) -> list[Score]:
    """By the rules of `evaluate`. None stands for an answer that was cut short."""
    scorer, label = Scorer(document["schema"]), exact.loads(json.dumps(document["expected"]))
    return scorer.failures(label) if answer is None else scorer.scores(label, exact.loads(answer))
