"""Has the model read each file, in parts if it is long, and makes one result of the parts' replies."""

import contextlib
import functools
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import grammars
from thinkstrict.documents.document import Document, DocumentError
from thinkstrict.documents.pictures import data_url, user_message
from thinkstrict.documents.reading import codec, read_bytes
from thinkstrict.errors import Error, RunError
from thinkstrict.extraction import exact
from thinkstrict.extraction.asking import Outcome, Question, answered, is_too_long
from thinkstrict.extraction.document_store import DocumentStore, digest
from thinkstrict.extraction.files import File
from thinkstrict.extraction.merging import Judged, merge
from thinkstrict.extraction.parts import split
from thinkstrict.extraction.result import CUT_THOUGHTS, Result
from thinkstrict.extraction.rows.template import Template
from thinkstrict.extraction.work import Work
from thinkstrict.options import value_of
from thinkstrict.replies import AnswerError, Field, RefusedError, Reply

_BYTES_PER_TOKEN = 2.5  # a low guess. A part that does not fit after all is split again
_SMALLEST_PART = 200  # characters
_TOKENS_PER_PAGE, _MOST_PAGES = 1000, 12  # of a scan, and in one part


class Frame(NamedTuple):
    """The prompt's text on each side of a document's."""

    before: str
    after: str

    @classmethod
    def read(cls, prompt: str) -> "Frame":
        template = Template(prompt if "{text}" in prompt else f"{prompt}\n\n{{text}}".lstrip())
        if template.fields != ["text"] or len(sides := template.fill({"text": "\0"}).split("\0")) != 2:
            raise RunError("--prompt may name {text} once, and no other field; write {{ and }} for braces")
        return cls(*sides)


@dataclass(frozen=True)
class _Split:
    """A file's document, in parts."""

    blank: Result[Any]  # with an error, if the file can't be read
    document: Document
    size: int = _SMALLEST_PART  # of a part, in characters or else in images

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        if images := self.document.images:
            return [(start, start + self.size) for start in range(0, len(images), self.size)]
        return list(split(self.document.text, self.size))

    def finer(self) -> "_Split | None":
        size = min(self.size, len(self.document.images or self.document.text)) // 2
        return replace(self, size=size) if size >= (1 if self.document.images else _SMALLEST_PART) else None


class Reader:
    def __init__(self, work: Work, frame: Frame) -> None:
        self._work, self._task, self._asker, self._frame = work, work.run.task, work.asker, frame
        self._store = DocumentStore(work.run.output, codec(value_of("encoding", work.options)))

    def results(self, files: Iterable[tuple[int, File]]) -> Generator[tuple[Result[Any], bool], None, None]:
        """Each with whether the file could be read."""
        waiting: deque[_Split] = deque()

        def questions() -> Iterator[Question | Error]:
            for each in files:
                waiting.append(parts := self._read(*each))
                yield from self._questions(parts)

        with contextlib.closing(self._asker.outcomes(questions())) as outcomes:
            for first in outcomes:
                parts = waiting.popleft()
                own = [first, *itertools.islice(outcomes, len(parts.spans) - 1)]
                while any(map(self._lacks_room, own)) and (finer := parts.finer()):
                    own = list(self._asker.outcomes(self._questions(parts := finer)))
                yield self._whole(parts, own), not parts.blank.error

    def _lacks_room(self, outcome: Outcome) -> bool:
        is_at_limit = isinstance(outcome, AnswerError) and "max_tokens" in self._task.options
        return self._task.has_fields and is_too_long(outcome) and not is_at_limit

    def _read(self, number: int, file: File) -> _Split:
        blank: Result[Any] = Result(number, {"file": file.name, "sha256": None}, id=file.id, path=file.path)
        try:
            blank.exact_input["sha256"] = digest(data := read_bytes(Path(file.given)))
            document = self._store.read(file.given, data)
        except DocumentError as error:
            advice = ", or give --encoding" if str(error).endswith("UTF-8") else ""
            return _Split(replace(blank, error=f"the file {error}{advice}"), Document())
        return _Split(replace(blank, reading=self._store.reading(document)), document, self._part_size(document))

    def _part_size(self, document: Document) -> int:
        if not self._task.has_fields:  # free text can't be merged
            return len(document.images or document.text)
        tokens = self._asker.context // 2
        if document.images:
            return min(max(1, tokens // _TOKENS_PER_PAGE), _MOST_PAGES)
        return max(int(tokens * _BYTES_PER_TOKEN * len(document.text) / len(document.text.encode())), _SMALLEST_PART)

    def _questions(self, parts: _Split) -> Iterator[Question | Error]:
        (before, after), is_part = self._frame, len(parts.spans) > 1
        for start, end in parts.spans:
            if parts.blank.error:
                yield Error(parts.blank.error)
            elif images := parts.document.images[start:end]:
                yield Question([user_message((before + after).strip(), map(data_url, images))], is_part)
            else:
                yield Question(before + parts.document.text[start:end] + after, is_part)

    def _whole(self, parts: _Split, outcomes: list[Outcome]) -> Result[Any]:
        """If some parts failed, the row fails too, but keeps what the others gave."""
        replies = {}  # by the part's number
        for number, (outcome, span) in enumerate(zip(outcomes, parts.spans, strict=True), 1):
            if isinstance(outcome, Reply | RefusedError):
                reply = outcome if isinstance(outcome, Reply) else outcome.reply
                replies[number] = replace(reply, fields=self._placed(reply, parts, *span))
        failed = next((each for each in outcomes if isinstance(each, Error)), None)
        if len(outcomes) == 1 or not replies:
            whole, result = replies.get(1), self._answered(parts, failed or outcomes[0])
        else:
            whole = self._merged(replies, len(outcomes), overlap=not parts.document.images)
            result = self._answered(parts, whole if failed else self._validated(whole), is_partial=bool(failed))
            if failed:
                failure = self._answered(parts, failed)
                result = replace(result, error=failure.error, text=failure.text, cause=failure.cause, make_value=None)
        if failed and len(outcomes) > 1:
            result = replace(result, error=f"part {outcomes.index(failed) + 1} of {len(outcomes)}: {result.error}")
        report, fields = dict(result.report or {}), whole.fields if whole else {}
        if report and not (self._task.options.get("confidence") and self._task.has_fields):
            report.pop("fields", None)  # they were asked for only to merge the parts
            fields = {}
        if report:
            report["notes"] = [*report["notes"], *(f"{result.name}: {note}" for note in parts.document.notes)]
        return replace(result, report=report or None, fields=fields)

    def _answered(self, parts: _Split, outcome: Outcome, *, is_partial: bool = False) -> Result[Any]:
        task = replace(self._task, restate=None) if is_partial else self._task
        return answered(parts.blank, outcome, task, self._asker, self._work.options)

    def _placed(self, reply: Reply[Any], parts: _Split, start: int, end: int) -> dict[str, Field]:
        """A part's fields, with their evidence in the whole file. What only --prompt or --system says is none."""
        shift, document = start - len(self._frame.before), parts.document

        def placed(field: Field) -> Field:
            found = field.evidence
            if not found or found.message != 0 or document.images or not start <= (at := found.start + shift) < end:
                return replace(field, evidence=None)
            found = replace(found, message=None, file=parts.blank.name, start=at, end=found.end + shift)
            return replace(field, evidence=replace(found, **document.place(at, found.end)))

        return {pointer: placed(each) for pointer, each in reply.fields.items()}

    def _merged(self, replies: dict[int, Reply[Any]], count: int, *, overlap: bool) -> Reply[Any]:
        is_json = self._task.schema is not None
        answers = [
            Judged(exact.loads(each.text) if is_json else each.text, each.fields, each.overruled)
            for each in replies.values()
        ]
        answer, remarks = merge(answers, self._find_fault, overlap=overlap)
        reports: list[Any] = [each.report for each in replies.values()]
        endings = [each["thought_ended_by"] for each in reports]
        report = reports[0] | {
            "overruled": answer.overruled,
            "thought_ended_by": next((each for each in endings if each in CUT_THOUGHTS), endings[0]),
            "notes": [f"the document was read in {count} parts", *_notes_of(replies), *remarks],
        }
        thought = "\n\n".join(filter(None, (each.thought for each in replies.values())))
        text = exact.dumps(answer.value) if is_json else answer.value
        return Reply(exact.plain(answer.value), thought, text, report=report, fields=answer.fields)

    @functools.cached_property
    def _grammar(self) -> grammars.Grammar | None:
        return None if self._task.schema is None else grammars.compile_schema(self._task.schema)

    def _find_fault(self, answer: str) -> grammars.Fault | None:
        return grammars.find_fault(self._grammar, answer) if self._grammar else None

    def _validated(self, merged: Reply[Any]) -> Outcome:
        try:
            return replace(merged, value=self._task.validate(merged.text)) if self._task.validate else merged
        except ValueError as refusal:
            return RefusedError(str(refusal), merged)


def _notes_of(replies: dict[int, Reply[Any]]) -> list[str]:
    """Each note once, with the parts that have it unless all do."""
    parts: dict[str, list[str]] = {}
    for number, reply in replies.items():
        for note in dict.fromkeys(reply.report["notes"] if reply.report else ()):
            parts.setdefault(note, []).append(str(number))
    return [
        note if len(own) == len(replies) else f"{'part' if len(own) == 1 else 'parts'} {', '.join(own)}: {note}"
        for note, own in parts.items()
    ]
