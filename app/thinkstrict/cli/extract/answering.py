"""Asks about each file, in parts if it is long, and makes one outcome of the parts' outcomes."""

import contextlib
import functools
import itertools
import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import grammars
from thinkstrict import AnswerError, Reply
from thinkstrict.cli.batch.asking import Asker
from thinkstrict.cli.batch.line import Outcome
from thinkstrict.cli.batch.record import Record
from thinkstrict.cli.batch.source import Row
from thinkstrict.cli.batch.template import Template
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.extract.folders import digest
from thinkstrict.cli.schemas import Schema
from thinkstrict.client.schema import RefusedValueError, validated
from thinkstrict.documents import exact
from thinkstrict.documents.document import Document, DocumentError
from thinkstrict.documents.merging import Answer, merge
from thinkstrict.documents.parts import split
from thinkstrict.documents.pictures import data_url, user_message
from thinkstrict.documents.reading import kind_of, read_bytes, read_document
from thinkstrict.documents.tables import CUT_THOUGHTS

_USUAL_CONTEXT = 8192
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
            raise CommandError("--prompt may name {text} once, and no other field; write {{ and }} for braces")
        return cls(*sides)


@dataclass(frozen=True)
class _File:
    row: Row
    document: Document
    size: int = _SMALLEST_PART  # of a part, in characters or else in images

    @functools.cached_property
    def spans(self) -> list[tuple[int, int]]:
        if images := self.document.images:
            return [(start, start + self.size) for start in range(0, len(images), self.size)]
        return list(split(self.document.text, self.size))

    def in_smaller_parts(self) -> "_File | None":
        size = min(self.size, len(self.document.images or self.document.text)) // 2
        return replace(self, size=size) if size >= (1 if self.document.images else _SMALLEST_PART) else None


class Answerer:
    def __init__(self, asker: Asker, frame: Frame, encoding: str) -> None:
        """Parts are merged by their confidence, and a class's validators see only the merged answer."""
        self._asker, self._frame, self._encoding = asker, frame, encoding
        self._question = question = asker.question
        self._has_fields = bool(question.schema or question.regex or question.choice)
        schema = question.schema and Schema(question.schema.value)
        asker.question = replace(question, schema=schema, confidence=self._has_fields or question.confidence)
        self._part_tokens = (asker.model.context or _USUAL_CONTEXT) // 2

    def outcomes(self, files: Iterable[tuple[int, str, Path]]) -> Generator[Outcome, None, None]:
        waiting: deque[_File] = deque()

        def rows() -> Iterator[Row]:
            for each in files:
                waiting.append(file := self._read(*each))
                yield from self._rows(file)

        with contextlib.closing(self._asker.outcomes(rows())) as outcomes:
            for first in outcomes:
                file = waiting.popleft()
                parts = [first, *itertools.islice(outcomes, len(file.spans) - 1)]
                while self._has_fields and any(each.is_too_long for each in parts):
                    if not (smaller := file.in_smaller_parts()):
                        break
                    parts = list(self._asker.outcomes(self._rows(file := smaller)))
                yield self._whole(file, parts)

    def _read(self, number: int, name: str, path: Path) -> _File:
        known: dict[str, Any] = {"file": name, "sha256": None}
        document, error = Document(""), None
        try:
            known["sha256"] = digest(data := read_bytes(path)) if kind_of(name) else None
            document = read_document(data if kind_of(name) else b"", kind_of(name), self._encoding)
        except DocumentError as refusal:
            error = f"the file {refusal}" + ", or give --encoding" * str(refusal).endswith("UTF-8")
        row = Row(number, Record(number, known, json.dumps(known, ensure_ascii=False)), error=error, name=name)
        return _File(row, document, self._part_size(document))

    def _part_size(self, document: Document) -> int:
        if images := document.images:
            pages = min(max(1, self._part_tokens // _TOKENS_PER_PAGE), _MOST_PAGES)
            return pages if self._has_fields else len(images)
        text, most_bytes = document.text, self._part_tokens * _BYTES_PER_TOKEN
        size = int(most_bytes * len(text) / len(text.encode())) if text and self._has_fields else len(text)
        return max(size, _SMALLEST_PART)

    def _rows(self, file: _File) -> Iterator[Row]:
        before, after = self._frame
        for start, end in file.spans:
            if images := file.document.images[start:end]:
                yield replace(file.row, prompt=[user_message((before + after).strip(), map(data_url, images))])
            else:
                yield replace(file.row, prompt="" if file.row.error else before + file.document.text[start:end] + after)

    def _whole(self, file: _File, parts: list[Outcome]) -> Outcome:
        if failed := next((each for each in parts if each.error), None):
            place = f"part {parts.index(failed) + 1} of {len(parts)}: " * (len(parts) > 1)
            return replace(failed, error=f"{place}{failed.error}")
        reports: list[Any] = [each.report for each in parts]
        schema = self._question.schema
        answers = [
            Answer(
                exact.loads(part.text) if schema else part.text, self._placed(report, file, *span), report["overruled"]
            )
            for part, report, span in zip(parts, reports, file.spans, strict=True)
        ]
        answer, notes = answers[0], _notes_of(reports)
        if len(parts) > 1:
            answer, merging = merge(answers, self._find_fault, overlap=not file.document.images)
            notes = [f"the document was read in {len(parts)} parts", *notes, *merging]
        report = reports[0] | {"fields": answer.fields, "overruled": answer.overruled}
        endings = [each["thought_ended_by"] for each in reports]
        report["thought_ended_by"] = next((each for each in endings if each in CUT_THOUGHTS), endings[0])
        report["notes"] = [*notes, *(f"{file.row.name}: {note}" for note in file.document.notes)]
        if not (self._question.confidence and self._has_fields):
            del report["fields"]
        thought = "\n\n".join(filter(None, (each.thought for each in parts)))
        return self._validated(
            Outcome(file.row, thought, exact.dumps(answer.value) if schema else answer.value, report)
        )

    def _placed(self, report: Any, file: _File, start: int, end: int) -> dict[str, Any]:
        """A part's fields, with their evidence in the whole file. What only --prompt or --system says is none."""
        shift, message = start - len(self._frame.before), int(bool(self._question.system))

        def placed(found: Any) -> Any:
            is_in_text = found and found["message"] == message and not file.document.images
            if not (is_in_text and start <= (at := found["start"] + shift) < end):
                return None
            own = {"file": file.row.name, "start": at, "end": found["end"] + shift, "text": found["text"]}
            return own | ({"page": page} if (page := file.document.page_at(at)) else {})

        fields = report.get("fields", {})
        return {pointer: each | {"evidence": placed(each["evidence"])} for pointer, each in fields.items()}

    @functools.cached_property
    def _grammar(self) -> grammars.Grammar | None:
        return grammars.compile_schema(self._question.schema.value) if self._question.schema else None

    def _find_fault(self, answer: str) -> grammars.Fault | None:
        return grammars.find_fault(self._grammar, answer) if self._grammar else None

    def _validated(self, outcome: Outcome) -> Outcome:
        if (adapter := self._question.adapter) is None:
            return outcome
        try:
            return replace(
                outcome, text=self._question.printed(Reply(validated(adapter, outcome.text), "", outcome.text))
            )
        except (RefusedValueError, AnswerError) as error:
            return replace(outcome, error=str(error))


def _notes_of(reports: list[Any]) -> list[str]:
    """Each note once, with the parts that have it unless all do."""
    parts: dict[str, list[str]] = {}
    for number, report in enumerate(reports, 1):
        for note in dict.fromkeys(report["notes"]):
            parts.setdefault(note, []).append(str(number))
    return [
        note if len(own) == len(reports) else f"{'part' if len(own) == 1 else 'parts'} {', '.join(own)}: {note}"
        for note, own in parts.items()
    ]
