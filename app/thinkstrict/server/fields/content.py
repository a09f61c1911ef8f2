"""Reads a message's content as text and images. Each kind of part that gives text, in any dialect, is a row below."""

import functools
import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    InstanceOf,
    Tag,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from thinkstrict import replies
from thinkstrict.images import Image
from thinkstrict.placing import Shown, placed
from thinkstrict.prompt.ask import Message, Role
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.documents import INLINE, File, read_file
from thinkstrict.server.fields.images import ImagePart, is_image
from thinkstrict.server.fields.sloppy import note

Json = dict[str, Any]


def _lines(*texts: Any) -> str:
    return "\n".join(str(text) for text in texts if text)


def _inner(content: Any) -> str:
    if not isinstance(content, list):
        return str(content or "")
    if any(map(is_image, content)):
        raise ValueError("an image can't be inside a document or a search result; send it as a block of its own")
    return "\n".join(TextPart.model_validate(part).text for part in content)


def _document(part: Json) -> Any:
    source, heading = part.get("source"), _lines(part.get("title"), part.get("context"))
    if not isinstance(source, dict) or source.get("type") not in ("text", "content", "base64"):
        raise ValueError(f"a document's source must be of the type base64, text or content; {INLINE}")
    if source["type"] == "base64":
        return _headed(heading, read_file(part.get("title"), source.get("data"), source.get("media_type")))
    return _lines(heading, source.get("data"), _inner(source.get("content")))


def _file(part: Any) -> Any:
    members = part if isinstance(part, dict) else {}
    return _headed(_lines(members.get("filename")), read_file(members.get("filename"), members.get("file_data")))


class _Headed(NamedTuple):
    """A document's text under its name."""

    text: str
    file: File


def _headed(heading: str, file: File | str) -> _Headed | str:
    if isinstance(file, str):
        return _lines(heading, file)
    return _Headed(_lines(heading, file.attached.document.text) if file.attached.is_transcribed else "", file)


_KINDS: dict[str, Callable[[Json], Any]] = {
    **dict.fromkeys(["text", "input_text", "output_text"], lambda part: part.get("text")),
    "refusal": lambda part: part.get("refusal") or part.get("text"),
    "input_json": lambda part: json.dumps(part.get("data"), ensure_ascii=False),
    "file": lambda part: _file(part.get("file")),
    "input_file": _file,
    "document": _document,
    "search_result": lambda part: _lines(part.get("title"), part.get("source"), _inner(part.get("content"))),
    "tool_reference": lambda part: f"The tool {part.get('tool_name')} can now be called.",
}


class TextPart(Part):
    """Text, a refusal, a document or a file, a search result or a tool reference."""

    type: str = "text"
    text: str = ""
    file: SkipJsonSchema[InstanceOf[File] | None] = None  # the document whose text ends `text`
    sent: SkipJsonSchema[Json | None] = None  # the part that carried that document

    @model_validator(mode="before")
    @classmethod
    def _as_text(cls, part: Any) -> Any:
        if isinstance(part, str):
            note("a part of a message's content is a bare text, and was read as a text part")
            return {"text": part}
        if not isinstance(part, dict) or (kind := str(part.get("type") or "text")) not in _KINDS:
            return {"type": part["type"]} if isinstance(part, dict) else part
        if isinstance(text := _KINDS[kind](part), _Headed):
            return {**text._asdict(), "sent": part}
        return {"text": "" if text is None else text}

    @model_serializer
    def _as_stored(self) -> Json:
        """A stored response keeps a document's file, so that later turns have its pictures and its pages too."""
        return self.sent or {"text": self.text}

    @field_validator("type")
    @classmethod
    def _known(cls, kind: str) -> str:
        """A part of a known kind has lost its type by now."""
        raise ValueError(f"this server takes text, images and documents, not {kind}")


def _as_result(result: Any) -> Any:
    """A tool's result is often sent as the JSON value that the tool returned."""
    parts = result if isinstance(result, list) else [result]
    if isinstance(result, str) or all(isinstance(part, dict) and part.keys() & {"type", "text"} for part in parts):
        return [result] if isinstance(result, dict) else result
    note("a tool's result is no text, and was written as JSON")
    return json.dumps(result, ensure_ascii=False)


# The tags are in brackets so that an error's path can't take them for keys.
_Part = Annotated[
    Annotated[TextPart, Tag("[text]")] | Annotated[ImagePart, Tag("[image]")],
    Discriminator(lambda part: "[image]" if is_image(part) else "[text]"),
    Field(json_schema_extra=lambda schema: schema.update(anyOf=schema.pop("oneOf"))),  # their schemas overlap
]
Content = str | list[_Part]
Result = Annotated[Content, BeforeValidator(_as_result)]


def message_of(role: Role, content: str | Iterable[TextPart | ImagePart], lead: str = "") -> Message:
    """The text parts are joined by line breaks, after `lead`. Evidence counts in that text, so images add none."""
    if isinstance(content, str):
        return Message(role, lead + content)
    texts: list[str] = []
    images: list[tuple[int, Image]] = []
    transcribed: list[tuple[int, Image]] = []
    shown: list[Shown] = []
    unread: list[str] = []
    length = len(lead)  # of the text so far
    for part in content:
        if isinstance(part, ImagePart):
            (transcribed if part.transcribed else images).append((length, part.data))
            continue
        if part.file and not part.file.attached.is_transcribed:
            images += [(length, each) for each in part.file.attached.pictures]
            unread.append(f"{part.file.name or 'a file':.200} {part.file.attached.lack_of_text}")
            continue
        start, length = length, length + len(part.text) + (1 if texts else 0)
        texts.append(part.text)
        if part.file:
            document = part.file.attached.document
            transcribed += [(start, each) for each in part.file.attached.pictures]
            shown.append(Shown(part.file.name, document, at=length - len(document.text)))
    return Message(
        role,
        lead + "\n".join(texts),
        images=tuple(images),
        transcribed=tuple(transcribed),
        unread=tuple(unread),
        locate=functools.partial(_located, shown) if shown else None,
    )


def _located(shown: list[Shown], report: Json) -> Json:
    """A field whose evidence is in the message, with that evidence in a document if it starts in one."""
    found = report["evidence"]
    for each in shown:
        if each.holds(found["start"]):
            report = placed(replies.Field.from_json(report), each).to_json()
            return report | {"evidence": {"message": found["message"], **report["evidence"]}}
    return report


def with_result_as_text(message: Any) -> Any:
    """For a message whose role says whether its content is a tool's result."""
    is_result = isinstance(message, dict) and message.get("role") in ("tool", "function")
    return (
        message | {"content": _as_result(message["content"])}
        if is_result and message.get("content") is not None
        else message
    )
