"""The word problems and documents that are asked, the request for each, and the marking of an answer."""

import json
from pathlib import Path
from typing import NamedTuple

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.documents import interleaved, prompt_for, read_sets, scores_of
from scripts.benchmarks.harness.shorthand import INTEGER, record

_PROBLEM_BUDGET, _DOCUMENT_BUDGET = 1280, 512
_ANSWER_TOKENS = 400
_PROMPT_AND_ANSWER_TOKENS = 1024


class Case(NamedTuple):
    number: int
    prompt: str
    schema: Json
    expected: Json
    budget: int
    temperature: float

    @property
    def context(self) -> int:
        return self.budget + _PROMPT_AND_ANSWER_TOKENS

    def request(self, budget: int, *, settle: bool) -> Json:
        """The fields of a chat completion, other than its messages."""
        return {
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": self.schema}},
            "chat_template_kwargs": {"enable_thinking": budget > 0},
            "reasoning_budget_tokens": budget,
            "max_tokens": budget + _ANSWER_TOKENS,
            "temperature": self.temperature,
            "seed": self.number,
            "settle": settle,
        }

    def marks(self, text: str | None) -> list[bool]:
        """Whether each field is right. None stands for an answer that was cut short."""
        return [each.is_right for each in scores_of({"schema": self.schema, "expected": self.expected}, text or None)]


def problems(path: Path, split: str) -> list[Case]:
    """The first half of the file is the split `test`, and the second half is `tune`."""
    lines = list(map(json.loads, path.read_text("utf-8").splitlines()))
    half = len(lines) // 2
    return [
        Case(number, each["question"], record(answer=INTEGER), {"answer": each["answer"]}, _PROBLEM_BUDGET, 0.6)
        for number, each in enumerate(lines[half:] if split == "tune" else lines[:half])
    ]


def documents(path: Path, split: str) -> list[Case]:
    return [
        Case(number, prompt_for(each), each["schema"], each["expected"], _DOCUMENT_BUDGET, 0)
        for number, each in enumerate(interleaved(read_sets(path, split)))
    ]
