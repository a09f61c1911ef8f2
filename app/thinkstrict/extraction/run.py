"""A task's results and a person's labels, on disk. It opens with no settings and no model."""

import functools
import json
import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from thinkstrict.errors import RunError
from thinkstrict.extraction import exact, pointers
from thinkstrict.extraction.columns import Layout
from thinkstrict.extraction.correcting import corrected
from thinkstrict.extraction.labels import Labels, Subject
from thinkstrict.extraction.lines import Lines, starts_a_line
from thinkstrict.extraction.result import Result, id_of
from thinkstrict.extraction.storage import (
    ELSEWHERE,
    LABELS,
    LINES,
    TABLES,
    TASK,
    beside,
    naming,
    read_stored,
    replacing,
)
from thinkstrict.extraction.task import Task

VERSION = 1  # of the file that holds the task
_STORED = ("kind", "prompt", "schema", "options", "model", "fingerprint", "class_schema")
_EARLIER = "this answer is from earlier settings"

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    offset: int
    order: int | str  # a row's number, or a file's name


class Run:
    """It holds the output's lock until it is closed. Only the lines' offsets are kept in memory."""

    _task: Task | None
    job: str  # what the lines that answer the task have
    _jobs: list[str]  # that, and those of the run's earlier tasks
    _saved: Any  # the task's file, as it is on disk

    def __init__(self, output: Path, kind: str | None = None, folder: Path | None = None) -> None:
        """With a `kind`, a run is begun if there is none.

        Files' paths are stored from `folder`, by default the output's, so that both can be moved together.
        """
        self.output, self.table = output, _table_at(output)
        self.folder = (folder or output.parent).resolve()
        self.remarks: dict[str, str] = {}  # by key: notes that hold for this use only
        self.superseded: dict[str, int] = {}  # by key: the offset of the first line, if a later one has replaced it
        lines = beside(output, LINES) if self.table else output
        if kind is None and not lines.exists():
            raise RunError(f"there is no run at {output}")
        self._lines = Lines(lines)
        try:
            self._load(kind)
        except BaseException:
            self._lines.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    @property
    def task(self) -> Task:
        if self._task is None:
            raise RunError(f"{self.output} has no {TASK} beside it; run the command that made it once more")
        return self._task

    @functools.cached_property
    def layout(self) -> Layout:
        return Layout.of(self.task.answer_schema)

    def __len__(self) -> int:
        return len(self._places)

    def keys(self) -> list[str]:
        return sorted(self._places, key=lambda key: self._places[key].order)

    def stored(self, key: str) -> Result[Any] | None:
        """As the model gave it."""
        return self.at(self._places[key].offset) if key in self._places else None

    def at(self, offset: int) -> Result[Any]:
        result = self._lines.read(offset)
        if not self._is_of_files:  # though a row of a batch may have just the keys of a file
            return replace(result, id="") if result.id else result
        return result if result.path else replace(result, path=self._paths[result.id])

    def results(self) -> Iterator[Result[Any]]:
        return (self.corrected(self.at(self._places[key].offset)) for key in self.keys())

    def corrected(self, result: Result[Any]) -> Result[Any]:
        subject = Subject.of(_about(result))
        outdated = self.labels.outdated(subject) if result.id else []
        result = corrected(result, self.task, self.layout, self.labels.answers(subject), outdated)
        remarks = self.remarks.get(result.key), None if self.is_current(result) else _EARLIER
        return replace(result, notes=(*result.notes, *filter(None, remarks)))

    def is_current(self, result: Result[Any]) -> bool:
        return result.job == self.job

    def begin(self, task: Task, *, redo: bool) -> None:
        """Takes the task as the run's own. Unless `redo` is set, that is refused if the answers are another task's."""
        known = self._task if self._found_jobs and self._found_jobs <= set(self._jobs) else None
        changes = task.changes(known) if known else []
        if not known and self._found_jobs - {task.digest()}:
            changes = ["it had another prompt, constraint, model or option"]
        if changes and not redo:
            advice = f"give --redo to answer again and keep what was corrected, or {ELSEWHERE}"
            raise RunError(f"{self.output} is from a different job: {'; '.join(changes)}. To go on, {advice}")
        if known and not changes:
            task = replace(task, fingerprint=task.fingerprint or known.fingerprint)
        else:
            has_other_weights = known is not None and known.fingerprint != task.fingerprint
            self.job = task.digest(with_fingerprint=has_other_weights and task.digest() in self._found_jobs)
        self._task, self._jobs = task, sorted({*self._found_jobs, self.job})

    def save(self, fingerprint: str | None = None) -> None:
        """Stores the task, with the model's fingerprint if that was not known before the model was fetched."""
        self._task = replace(self.task, fingerprint=self.task.fingerprint or fingerprint)
        stored = {"version": VERSION, **{name: getattr(self._task, name) for name in _STORED}}
        stored |= {"job": self.job, "jobs": self._jobs}
        if stored != self._saved:
            with replacing(beside(self.output, TASK)) as draft:
                draft.write_text(json.dumps(stored, indent=2) + "\n", "utf-8")
            self._saved = stored

    def add(self, result: Result[Any]) -> Result[Any]:
        result = result if result.job else replace(result, job=self.job)
        if (stored := self.stored(result.key)) is None or stored != replace(result, row=stored.row):
            self._place(result.key, self._lines.append(result), result.name if result.id else result.row)
        return result

    def drop(self, key: str) -> None:
        del self._places[key]
        self._is_tidy = False

    def correct(self, key: str, shown_input: Any, cells: Mapping[pointers.Path, Any]) -> None:
        """Labels the row as the person saw it. Its file may have changed since then, or be gone."""
        if (result := self.stored(key)) is None:
            is_file = self._is_of_files
            result = (
                Result(0, shown_input, id=key, path=shown_input["file"]) if is_file else Result(int(key), shown_input)
            )
        about = _about(replace(result, exact_input=shown_input))
        models = self.layout.cells(result.exact_answer) if about == _about(result) else {}
        for path, cell in cells.items():
            self.labels.add(about, path, cell, "accepted" if path in models and models[path] == cell else "corrected")

    def tidy(self) -> None:
        """Sorts the lines, and drops those that later ones have replaced."""
        self._lines.mend()
        if not self._is_tidy:
            stored = (self.at(self._places[key].offset) for key in self.keys())
            self._lines.rewrite(replace(each, row=row) if each.id else each for row, each in enumerate(stored, 1))
            self._index()

    def path_of(self, file: str) -> str:
        return as_text(os.path.relpath(os.path.realpath(file), self.folder))

    def _load(self, kind: str | None) -> None:
        self._saved = exact.plain(read_stored(beside(self.output, TASK), VERSION))
        self._task = Task(**{name: self._saved[name] for name in _STORED}) if self._saved else None
        self.job, self._jobs = (self._saved["job"], self._saved["jobs"]) if self._saved else ("", [])
        self.labels = Labels(beside(self.output, LABELS))
        self._is_of_files = (kind or self.task.kind) == "extract"
        self._index()
        if self._places and self._task and kind not in (None, self._task.kind):
            raise RunError(f"{self.output} is the output of {self._task.kind}, and not of {kind}; {ELSEWHERE}")
        if self.table and not self._places and self.table.exists() and self.table.stat().st_size:
            raise _orphaned(self.table)

    def _index(self) -> None:
        self._places: dict[str, _Place] = {}
        self._paths: dict[str, str] = {}  # for the lines that have none
        self._found_jobs: set[str] = set()
        self._last: Any = None
        self._is_tidy = True
        self.superseded.clear()
        for number, offset, line in self._lines.scan():
            self._found_jobs.add(line["job"])
            if self._is_of_files and (id := id_of(line)):
                self._place(id, offset, line["input"]["file"])
                if "path" not in line:
                    self._paths[id] = self._guessed_path(line["input"]["file"])
                self._is_tidy &= "path" in line and line["row"] == len(self._places)
            elif not self._is_of_files and line["row"] in range(1, len(self._places) + 2):
                self._place(str(line["row"]), offset, line["row"])
            else:
                fault = (
                    f"this is row {line['row']} where {len(self._places) + 1} belongs, so lines were moved or removed"
                )
                fault = "this is a line of batch, and not of extract" if self._is_of_files else fault
                raise RunError(f"{self._lines.path}, line {number}: {fault}; {ELSEWHERE}")

    def _place(self, key: str, offset: int, order: Any) -> None:
        if key in self._places:
            self.superseded.setdefault(key, self._places[key].offset)
        self._is_tidy &= key not in self._places and (self._last is None or self._last < order)
        self._places[key], self._last = _Place(offset, order), order

    def _guessed_path(self, name: str) -> str:
        """A line without a `path` has only the name as it was given, from a working folder that it does not say."""
        own = self.folder / name
        return self.path_of(name if os.path.exists(name) and not own.exists() else str(own))  # noqa: PTH110


def as_text(path: str) -> str:
    """Valid Unicode, whatever bytes the name has."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _about(result: Result[Any]) -> dict[str, Any]:
    if result.id:
        return {"file": result.path, "sha256": result.exact_input["sha256"]}
    return {"input": result.exact_input, "row": result.row}


def _table_at(output: Path) -> Path | None:
    is_table = output.suffix.lower() in TABLES
    if not output.exists():
        return output if is_table else None
    if not output.is_file():
        raise RunError(f"{output} is not an ordinary file, so a run can't be stored there; {ELSEWHERE}")
    if not is_table:
        return None
    with naming(output, "read"), output.open("rb") as file:
        start = file.read(64)
    if starts_a_line(start):  # as version 1 of batch's output was first written, under any name
        log.info(f"note: {output} holds JSON Lines, and goes on as that; for a table, rename it to {output}{LINES}")
        return None
    if start and not beside(output, LINES).exists():
        raise _orphaned(output)
    return output


def _orphaned(table: Path) -> RunError:
    cause = f"{table} exists, but the answers that it was made from are not in {table.name}{LINES}"
    return RunError(f"{cause}, so its edits can't be told. Put that file back; or else remove it, or {ELSEWHERE}")
