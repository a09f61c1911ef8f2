"""Answers for each file. One whose content has an answer, under any name, is not asked again."""

import contextlib
import logging
import os
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any

from thinkstrict.extraction.asking import Asker
from thinkstrict.extraction.files import File, identified
from thinkstrict.extraction.reading import Frame, Reader
from thinkstrict.extraction.result import Result
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.task import Task
from thinkstrict.extraction.work import Plan, Work, working

log = logging.getLogger(__name__)


@contextlib.contextmanager
def extracting(task: Task, given: list[str], asker: Asker, options: Mapping[str, Any]) -> Iterator[tuple[Work, Plan]]:
    frame = Frame.read(task.prompt)
    with working(task, asker, options) as work:
        run = work.run
        rows = list(map(File.of, run.lines))
        files = identified(given, run, rows, with_digests=bool(rows or run.labels))
        _move_labels(run, files, rows)
        done = _resumed(work, files)
        ids = {file.id for file in files}
        earlier = [row for row in rows if row.id not in ids and _stays(run, row)]
        if earlier:
            log.info(f"note: {len(earlier):,} of the rows are of files from earlier runs, which were not given now")
        left = [(number, file) for number, file in enumerate(files, 1) if file.id not in done]
        yield work, Plan([file.id for file in files], done, _kept(run, Reader(work, frame).results(left)))


def _move_labels(run: Run, files: list[File], rows: list[File]) -> None:
    """A label follows its row to a new path. One with no row goes to a new file that has its content."""
    old = {row.id: row.subject for row in rows}
    strays = run.labels.strays(each.subject for each in (*rows, *files))
    places = {}
    for file in files:
        subject = old.get(file.id) or strays.pop(file.subject.content, None)
        if subject and subject.place != file.path:
            places[subject] = file.path
    run.labels.move(places)


def _resumed(work: Work, files: list[File]) -> set[str]:
    """Gives a file that was renamed or copied its answer. Returns the ids of those whose answers stand."""
    run, done = work.run, set()
    twins = {File.of(each).content: each.id for each in run.lines if not each.error and run.is_current(each)}
    found = []
    for file in files:
        own = run.lines.get(file.id)
        if own is None or File.of(own).content != file.content:
            own = run.lines.get(twins[file.content]) if file.content in twins else None
        if own and File.of(own) != replace(file, given=""):
            found.append(_renamed(own, file))
        if own and work.stands(own):
            done.add(file.id)
    for result in found:  # only now, since one of them may replace the line that another is a copy of
        run.add(result)
    return done


def _renamed(result: Result[Any], file: File) -> Result[Any]:
    fields = {
        pointer: replace(each, evidence=each.evidence and replace(each.evidence, file=file.name))
        for pointer, each in result.fields.items()
    }
    return replace(
        result, exact_input=result.exact_input | {"file": file.name}, id=file.id, path=file.path, fields=fields
    )


def _stays(run: Run, row: File) -> bool:
    """The row of a file that is gone stays, unless it has neither a reply nor a correction."""
    stored = run.lines.get(row.id)
    has_content = (stored and stored.report) or run.labels.answers(row.subject)
    if has_content or os.path.lexists(run.folder / row.path):
        return True
    run.lines.drop(row.id)
    return False


def _kept(run: Run, results: Generator[tuple[Result[Any], bool], None, None]) -> Generator[Result[Any], None, None]:
    """A file that can't be read now, perhaps as it is still being copied, keeps the answer that it has."""
    with contextlib.closing(results):
        for result, is_read in results:
            if not is_read and (stored := run.lines.get(result.id)) and stored.exact_answer is not None:
                run.remarks[result.id] = (
                    f"this is the earlier answer, as {result.name} can't be read now ({result.error})"
                )
                yield stored
            else:
                yield result
