"""Makes the question about a part of a document, and places its reply's evidence in that document."""

from dataclasses import replace
from typing import Any, NamedTuple

from thinkstrict.documents.document import Document, DocumentError
from thinkstrict.documents.message import data_url, user_message
from thinkstrict.errors import Error, RunError
from thinkstrict.extraction.asking import Question
from thinkstrict.extraction.parts import Part
from thinkstrict.extraction.rows.template import template_of
from thinkstrict.placing import Shown, placed
from thinkstrict.replies import Field, Reply


class Frame(NamedTuple):
    """The prompt's text on each side of a document's."""

    before: str
    after: str

    @classmethod
    def read(cls, prompt: str) -> "Frame":
        template = template_of("extract", prompt)
        if template.fields != ["text"] or len(sides := template.fill({"text": "\0"}).split("\0")) != 2:
            raise RunError("--prompt may name {text} once, and no other field; write {{ and }} for braces")
        return cls(*sides)

    def question(self, document: Document, part: Part, *, is_part: bool) -> Question | Error:
        text = part.text(document.text)
        prompt = self.before + text + self.after if text else (self.before + self.after).strip()
        try:
            images = list(filter(None, (page.draw() for page in part.pictures if page.draw)))
        except DocumentError as error:
            return Error(f"the file {error}")
        if not images:
            return Question(prompt, is_part) if text else Error("the file has no text")
        is_transcribed = all(page.text.strip() for page in part.pictures)
        return Question([user_message(prompt, map(data_url, images), transcribed=is_transcribed)], is_part)

    def placed(self, reply: Reply[Any], file: str, document: Document, part: Part) -> Reply[Any]:
        """With its evidence in the file's whole text. What only --prompt or --system says is none."""
        passages, at = [], len(self.before)
        for span, text in part.passages(document.text):
            passages.append(Shown(file, document, at, *span))
            at += len(text)

        def in_the_file(field: Field) -> Field:
            if (found := field.evidence) and found.message == 0:
                for shown in passages:
                    if shown.holds(found.start) and shown.holds(found.end - 1):
                        return placed(field, shown)
            return replace(field, evidence=None)

        return replace(reply, fields={pointer: in_the_file(each) for pointer, each in reply.fields.items()})
