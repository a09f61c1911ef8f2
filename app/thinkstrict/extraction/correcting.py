"""Applies a person's labels to a result, and gives it its value."""

import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from grammars.cursor import below
from thinkstrict.extraction import exact
from thinkstrict.extraction.pairing import paired, shared
from thinkstrict.extraction.pointers import Path, is_within, name_at, pointer_to
from thinkstrict.extraction.result import CUT_THOUGHTS, Result
from thinkstrict.extraction.task import Task
from thinkstrict.replies import Field

_CHECKED = Field(confidence=1.0)


def corrected(result: Result[Any], task: Task, labels: list[Any], outdated: list[Any]) -> Result[Any]:
    """`outdated` are the labels of what the file held before it changed."""
    cells, flags = _cells(task, labels), {}
    for path, cell in _cells(task, outdated).items():
        if path not in cells:
            flags[path] = f"the file has changed since {_told(path, cell)}"
    answer, fields = result.exact_answer, dict(result.fields)
    # The validators get what the model wrote, as those that change a value may not be fit to run on it twice.
    written = exact.loads(result.text) if result.text and task.validate and not result.error else answer
    for path, cell in cells.items():
        if fault := task.layout.fault(path, cell):
            flags[path] = f"{_told(path, cell)}, which the schema does not take ({fault})"
            continue
        if result.fields:
            fields = _checked(fields, pointer_to(path), task.layout.cells(answer).get(path), cell)
        answer, written = (task.layout.with_cell(each, path, cell) for each in (answer, written))
    judge = functools.cache(lambda: _judged(task, written))
    error, make_value = result.error, result.make_value
    if cells and (not error or (result.is_refused and task.validate)):
        error = judge()[1]
    if cells or (task.validate and not error and not make_value):
        make_value = lambda: judge()[0]  # noqa: E731
    return replace(
        result,
        exact_answer=answer,
        fields=fields,
        notes=(*_notes(result.report or {}, cells), *flags.values()),
        flags={pointer_to(path): reason for path, reason in flags.items()},
        error=error,
        make_value=make_value,
    )


def _notes(report: Mapping[str, Any], corrections: Mapping[Path, Any]) -> Iterator[str]:
    """What befell the answer, as far as that still bears on it."""
    if cut := CUT_THOUGHTS.get(report.get("thought_ended_by") or ""):
        yield cut
    settled = set(map(pointer_to, corrections))
    if overruled := [each for each in report.get("overruled", ()) if each not in settled]:
        yield f"the grammar overruled the model at {', '.join(map(name_at, overruled))}"
    yield from report.get("notes", ())


def _cells(task: Task, labels: list[Any]) -> dict[Path, Any]:
    return {path: cell for label in labels for path, cell in task.layout.cells(label).items()}


def _told(path: Path, cell: Any) -> str:
    return f"{name_at(pointer_to(path))} was corrected to {exact.dumps(cell):.100}"


def _judged(task: Task, answer: Any) -> tuple[Any, str | None]:
    """The value, or why there is none."""
    text = exact.dumps(answer)
    if task.validate:
        try:
            return task.validate(text), None
        except ValueError as refusal:
            return None, str(refusal)
    from grammars.schema import find_value_fault  # slow to import, and needed only for a corrected row

    if fault := find_value_fault(json.dumps(task.answer_schema), text):
        return None, f"the answer breaks `{fault.keyword}` at {name_at(fault.pointer)}: {fault.message}"
    return json.loads(text), None


def _checked(fields: Mapping[str, Field], pointer: str, old: Any, new: Any) -> dict[str, Field]:
    """A list is labelled whole, but what the person left alone in it keeps its confidence and its evidence."""
    own = {pointer + inner: _CHECKED for inner, _ in _leaves(new)}
    if isinstance(old, list) and isinstance(new, list):
        before, after = ([dict(_leaves(item)) for item in items] for items in (old, new))
        for index, origin in paired(after, before, shared).items():
            for inner, leaf in after[index].items():
                if leaf == before[origin].get(inner) and (field := fields.get(f"{pointer}/{origin}{inner}")):
                    own[f"{pointer}/{index}{inner}"] = field
    related = {each for each in fields if is_within(each, pointer) or is_within(pointer, each)}
    return {each: field for each, field in (dict(fields) | own).items() if each in own or each not in related}


def _leaves(value: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list):
        yield pointer, value
        return
    for step, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(each, below(pointer, step))
