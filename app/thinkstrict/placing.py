"""Places a field's evidence in the document that it was read from."""

from dataclasses import replace
from typing import NamedTuple

from thinkstrict.documents.document import Document
from thinkstrict.replies import Field


class Shown(NamedTuple):
    """A passage of a document's text, as a message of the prompt has it."""

    file: str
    document: Document
    at: int = 0  # where the passage starts in the message
    start: int = 0  # in the document's text
    end: int | None = None

    def holds(self, offset: int) -> bool:
        """Whether the passage is at this offset of the message."""
        return 0 <= offset - self.at < (len(self.document.text) if self.end is None else self.end) - self.start


def placed(field: Field, shown: Shown) -> Field:
    """The field, whose evidence starts in `shown`, with that evidence in the file and no longer in the message.

    Its value is right only if OCR was right too, so the least sure word of the evidence lowers its confidence.
    """
    assert field.evidence
    shift, document = shown.start - shown.at, shown.document
    start, end = field.evidence.start + shift, field.evidence.end + shift
    found = replace(field.evidence, message=None, file=shown.file, start=start, end=end, **document.place(start, end))
    return replace(field, evidence=found, confidence=round(field.confidence * document.sureness(start, end), 4))
