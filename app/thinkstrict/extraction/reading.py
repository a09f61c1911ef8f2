"""Has the model read what each row is about: whole, in parts if it is long, or only the passages that matter."""

import contextlib
import itertools
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from thinkstrict.errors import Error
from thinkstrict.extraction.asking import Outcome, Question, is_too_long
from thinkstrict.extraction.combining import Combiner
from thinkstrict.extraction.opening import Opened
from thinkstrict.extraction.parts import Part, Room, divided, size_of, whole
from thinkstrict.extraction.passages import is_enough, passages_of
from thinkstrict.extraction.questions import Frame
from thinkstrict.extraction.result import Result
from thinkstrict.extraction.work import Work
from thinkstrict.options import value_of
from thinkstrict.replies import AnswerError

_BYTES_PER_TOKEN = 2.5  # a low guess. A part that does not fit after all is split again
_SMALLEST_PART = 200  # characters
_TOKENS_PER_PICTURE, _MOST_PICTURES = 1000, 12  # the second is in one part


class _Attempt(NamedTuple):
    row: Opened
    parts: list[Part]
    room: Room | None = None  # None if it can't be divided
    is_of_passages: bool = False


class Reader:
    def __init__(self, work: Work, frame: Frame) -> None:
        self._work, self._task, self._asker, self._frame = work, work.run.task, work.asker, frame
        self._combiner = Combiner(work, frame)

    def results(self, rows: Generator[Opened, None, None]) -> Generator[tuple[Result[Any], bool], None, None]:
        """Each with whether the file could be read."""
        waiting: deque[_Attempt] = deque()

        def questions() -> Iterator[Question | Error]:
            for row in rows:
                waiting.append(attempt := self._first(row))
                yield from self._questions(attempt)

        with contextlib.closing(rows), contextlib.closing(self._asker.outcomes(questions())) as outcomes:
            for first in outcomes:
                attempt = waiting.popleft()
                own = [first, *itertools.islice(outcomes, len(attempt.parts) - 1)]
                yield self._ended(attempt, own), not attempt.row.blank.error

    def _first(self, row: Opened) -> _Attempt:
        if row.blank.error:
            return _Attempt(row, [Part(())])
        every = whole(row.document, row.pages, with_pictures=self._asker.sees)
        if not (every.spans or every.pictures):
            error = "; ".join(row.unread(())) or "it has no text"
            return _Attempt(row._replace(blank=replace(row.blank, error=error)), [every])
        if not self._task.has_fields:  # free text can't be merged
            return _Attempt(row, [every])
        room = self._room(every.text(row.document.text), len(every.pictures))
        if passages := self._passages(row, every, room):
            return _Attempt(row, [passages], room, is_of_passages=True)
        return _divided(row, room)

    def _room(self, text: str, pictures: int) -> Room:
        """A part fills half the context. Pictures get up to half of that, or all of it if there is no text."""
        tokens = self._asker.context // 2
        pictures = min(pictures, max(1, tokens // (2 if text else 1) // _TOKENS_PER_PICTURE), _MOST_PICTURES)
        size = max(tokens - pictures * _TOKENS_PER_PICTURE, tokens // 2) * _BYTES_PER_TOKEN
        share = len(text) / len(text.encode(errors="replace")) if text else 1
        return Room(max(int(size * share), _SMALLEST_PART), pictures)

    def _passages(self, row: Opened, every: Part, room: Room) -> Part | None:
        """Not of a mail with attachments, whose parts must be compared, nor where pictures are shown."""
        has_attachments = any(row.document.pages[index].attachment for index in row.pages)
        if not value_of("passages", self._work.options) or every.pictures or has_attachments or len(every.spans) > 1:
            return None
        return passages_of(row.document.text, every.spans[0], self._task.schema, room.characters)

    def _questions(self, attempt: _Attempt) -> Iterator[Question | Error]:
        row, is_part = attempt.row, len(attempt.parts) > 1
        for part in attempt.parts:
            yield (
                Error(row.blank.error) if row.blank.error else self._frame.question(row.document, part, is_part=is_part)
            )

    def _ended(self, attempt: _Attempt, outcomes: list[Outcome]) -> Result[Any]:
        """It asks again if the passages were not enough, or a part was too long."""
        row = attempt.row
        if attempt.is_of_passages and (room := attempt.room):
            result = self._combiner.result(row, attempt.parts, outcomes)
            if is_enough(attempt.parts[0].text(row.document.text), result):
                return self._noted(attempt, result)
            outcomes = list(self._asker.outcomes(self._questions(attempt := _divided(row, room))))
        while any(map(self._lacks_room, outcomes)) and (finer := _finer(attempt)):
            outcomes = list(self._asker.outcomes(self._questions(attempt := finer)))
        return self._noted(attempt, self._combiner.result(row, attempt.parts, outcomes))

    def _lacks_room(self, outcome: Outcome) -> bool:
        is_at_limit = isinstance(outcome, AnswerError) and "max_tokens" in self._task.options
        return is_too_long(outcome) and not is_at_limit

    def _noted(self, attempt: _Attempt, result: Result[Any]) -> Result[Any]:
        """With what the model was not given."""
        if not result.report:
            return result
        row, report, fields, flags = attempt.row, dict(result.report), result.fields, dict(result.flags)
        if not (self._task.options.get("confidence") and self._task.has_fields):
            report.pop("fields", None)  # they were asked for only to merge the parts
            fields = {}
        if unread := row.unread([page for part in attempt.parts for page in part.pictures]):
            flags[""] = "; ".join(filter(None, (flags.get(""), *unread)))
        notes = [f"{result.name}: {note}" for note in row.document.notes]
        if attempt.is_of_passages:
            every = whole(row.document, row.pages, with_pictures=False)
            share = size_of(attempt.parts[0].spans) / size_of(every.spans)
            notes.append(f"only passages were read, {max(share, 0.01):.0%} of the text")
        report["notes"] = [*report["notes"], *notes, *flags.values()]
        return replace(result, report=report, fields=fields, flags=flags)


def _divided(row: Opened, room: Room) -> _Attempt:
    return _Attempt(row, divided(row.document, row.pages, room), room)


def _finer(attempt: _Attempt) -> _Attempt | None:
    """With half as much in a part."""
    if not attempt.room:
        return None
    characters = min(attempt.room.characters, max(size_of(each.spans) for each in attempt.parts)) // 2
    pictures = max(len(each.pictures) for each in attempt.parts)
    if characters < _SMALLEST_PART and pictures < 2:
        return None
    return _divided(attempt.row, Room(max(characters, _SMALLEST_PART), (pictures + 1) // 2))
