"""One line of a batch's output. This is a stored format: every later release must resume what this one wrote."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.question import Question
from thinkstrict.runtime.report import Report

VERSION = 1
_OPENING = b'{"row": '

# JSON lets these stand in a string, but some readers end a line at them, and a terminal may obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


@dataclass(frozen=True)
class Outcome:
    row: Row
    thought: str = ""
    text: str = ""
    report: Report | None = None
    error: str | None = None
    is_too_long: bool = False  # it failed for lack of room in the context

    def line(self, job: str) -> str:
        fields = {"row": str(self.row.number), "input": self.row.record.json, "thought": _dump(self.thought)}
        if self.error:
            fields |= {"error": _dump(self.error)} | ({"text": _dump(self.text)} if self.text else {})
        elif self.report and self.report.get("constraint") == "json_schema":
            # Spliced in, since parsing would round its numbers. A line break can only be between its tokens.
            fields["answer"] = re.sub(r"[\r\n]\s*", " ", self.text).strip()
        else:
            fields["answer"] = _dump(self.text)
        fields |= {"thinkstrict": _dump(self.report), "job": _dump(job), "version": str(VERSION)}
        return as_line("{" + ", ".join(f'"{key}": {value}' for key, value in fields.items()) + "}")


def as_line(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def is_start_of_line(text: bytes) -> bool:
    return bool(text) and (
        _OPENING.startswith(text) or bool(re.match(rb'\{"row": \d+(, "input": |[, "input:]*$)', text))
    )


def foreign(fields: Any, job: str) -> str | None:
    """Why this line is not of this job, if it is not."""
    if not isinstance(fields, dict) or not {"row", "input", "job", "version"} <= fields.keys():
        return "this is not a line that batch wrote"
    if fields["version"] != VERSION:
        return f"this is version {fields['version']} of the format, from a later thinkstrict"
    if fields["job"] != job:
        return "this is from a different job, with another prompt, constraint, model or option"
    return None


def job_id(prompt: str, question: Question, model: str | None) -> str:
    """A digest of all that decides the answers. What is not set is left out, so a new option keeps old digests."""
    settings = {
        "prompt": prompt,
        "model": model,
        # A class counts as pydantic's own schema, so that how it is sent may change without stopping a resume.
        "schema": question.adapter.json_schema() if question.adapter else question.schema and question.schema.value,
        "regex": question.regex,
        "choice": question.choice,
        "grammar": question.gbnf,
        "system": question.system,
        "prefill": question.prefill,
        "think": question.think,
        "budget": question.budget,
        "max_tokens": question.max_tokens,
        "temperature": question.temperature,
        "seed": question.seed,
        "confidence": question.confidence or None,
        "grounded": question.grounded or None,
        "settle": question.settle,
        "schema_in_prompt": None if question.schema_in_prompt else False,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:16]


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
