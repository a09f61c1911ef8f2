"""Answers for each file. One whose content has an answer, under any name, is not asked again."""

import contextlib
import logging
import os
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any

from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.reading import codec, read_bytes
from thinkstrict.extraction.asking import Asker
from thinkstrict.extraction.document_store import DocumentStore, may_read_differently
from thinkstrict.extraction.files import File, identified
from thinkstrict.extraction.opening import opened
from thinkstrict.extraction.pieces import pieces_of
from thinkstrict.extraction.questions import Frame
from thinkstrict.extraction.reading import Reader
from thinkstrict.extraction.result import WHOLE, Result
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.task import Task
from thinkstrict.extraction.work import Plan, Work, working
from thinkstrict.options import value_of

_REREAD = "the file may read differently now than when it was answered; --redo would answer it again"
_LOST = "the file no longer has this part"

log = logging.getLogger(__name__)


@contextlib.contextmanager
def extracting(task: Task, given: list[str], asker: Asker, options: Mapping[str, Any]) -> Iterator[tuple[Work, Plan]]:
    frame, per = Frame.read(task.prompt), value_of("per", options)
    with working(task, asker, options) as work:
        run = work.run
        store = DocumentStore(run.output, codec(value_of("encoding", options)))
        stored = _stored(run)
        known = [replace(rows[0], piece=WHOLE) for rows in stored.values()]
        files = identified(given, run, known, with_digests=bool(stored or run.labels))
        _move_labels(run, files, known)
        rows = files
        if per != "file":
            if any(file.id not in stored for file in files):
                log.info(f"reading the files first, to count their {per}s")
            rows = [row for file in files for row in _rows(file, stored, store, per)]
        done = _resumed(work, rows)
        _sort_out(run, [row for own in stored.values() for row in own], rows)
        due = [(number, row) for number, row in enumerate(rows, 1) if row.key not in done]
        fresh = _kept(run, Reader(work, frame).results(opened(due, store, per)))
        yield work, Plan([row.key for row in rows], done, fresh)
        gone = {row.sha256 for own in stored.values() for row in own} - {row.sha256 for row in map(File.of, run.lines)}
        store.discard(filter(None, gone))


def _stored(run: Run) -> dict[str, list[File]]:
    """The run's rows, by their files' ids. Those that are left from earlier settings come last."""
    rows: dict[str, list[File]] = {}
    for _, row in sorted(((not run.is_current(each), File.of(each)) for each in run.lines), key=itemgetter(0)):
        rows.setdefault(row.id, []).append(row)
    return rows


def _rows(file: File, stored: dict[str, list[File]], store: DocumentStore, per: str) -> list[File]:
    """The file must be read to count them. One that can't be read has the rows that it had, or one for its error."""
    try:
        pieces = list(pieces_of(store.read(file.given, read_bytes(Path(file.given))), per))
    except DocumentError:
        pieces = [row.piece for row in stored.get(file.id, [file])]
    return [replace(file, piece=piece) for piece in sorted(pieces, key=attrgetter("order"))]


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


def _resumed(work: Work, rows: list[File]) -> set[str]:
    """Gives a file that was renamed or copied its answers. Returns the keys of the rows whose answers stand."""
    run, done, found, outdated = work.run, set(), [], 0
    answered = ((File.of(each), each.id) for each in run.lines if not each.error and run.is_current(each))
    twins = {(row.content, row.piece): key for row, key in answered}
    for row in rows:
        own = run.lines.get(row.key)
        if own is None or File.of(own).content != row.content:
            own = run.lines.get(twins.get((row.content, row.piece), ""))
        if own and File.of(own) != replace(row, given=""):
            found.append(_renamed(own, row))
        if own and work.stands(own) and not (work.options.get("redo") and may_read_differently(own)):
            done.add(row.key)
            if may_read_differently(own):
                run.remarks[row.key] = _REREAD
                outdated += 1
    for result in found:  # only now, since one of them may replace the line that another is a copy of
        run.add(result)
    if outdated:
        log.info(f"note: for {outdated:,} of the rows, {_REREAD}")
    return done


def _renamed(result: Result[Any], file: File) -> Result[Any]:
    fields = {
        pointer: replace(each, evidence=each.evidence and replace(each.evidence, file=file.name))
        for pointer, each in result.fields.items()
    }
    return replace(
        result, exact_input=result.exact_input | {"file": file.name}, id=file.key, path=file.path, fields=fields
    )


def _sort_out(run: Run, stored: list[File], given: list[File]) -> None:
    """The row of a file that is gone stays, unless it has neither a reply nor a correction.

    A row that its file no longer makes, such as that of a page which was taken out, stays only if it was corrected.
    """
    ids, keys, earlier = {row.id for row in given}, {row.key for row in given}, 0
    for row in (each for each in stored if each.key not in keys):
        result, is_corrected = run.lines.get(row.key), bool(run.labels.answers(row.subject))
        if row.id in ids:
            if not is_corrected:
                run.lines.drop(row.key)
            elif result and run.is_current(result):
                run.remarks[row.key] = _LOST
        elif (result and result.report) or is_corrected or os.path.lexists(run.folder / row.path):
            earlier += 1
        else:
            run.lines.drop(row.key)
    if earlier:
        log.info(f"note: {earlier:,} of the rows are of files from earlier runs, which were not given now")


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
