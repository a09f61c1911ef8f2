"""Reads a message's content as text and images. Each kind of part that is text, in any dialect, is a row of a table."""

import base64
import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from thinkstrict.images import Image
from thinkstrict.prompt.ask import Message, Role
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.images import ImagePart, is_image
from thinkstrict.server.fields.sloppy import note

Json = dict[str, Any]

_TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")


def _lines(*texts: Any) -> str:
    return "\n".join(str(text) for text in texts if text)


def _inner(content: Any) -> str:
    if not isinstance(content, list):
        return str(content or "")
    if any(map(is_image, content)):
        raise ValueError("an image can't be inside a document or a search result; send it as a block of its own")
    return "\n".join(TextPart.model_validate(part).text for part in content)


def _document(part: Json) -> str:
    source = part.get("source")
    if not isinstance(source, dict) or source.get("type") not in ("text", "content"):
        raise ValueError(
            "a document's source must be of the type text or content; send a PDF's pages as text or images"
        )
    return _lines(part.get("title"), part.get("context"), source.get("data"), _inner(source.get("content")))


def _file(part: Any) -> str:
    head, _, data = str(part.get("file_data") if isinstance(part, dict) else "").partition(";base64,")
    if not head.removeprefix("data:").startswith(_TEXT_TYPES):
        raise ValueError("a file must be a text or an image in file_data, such as data:text/plain;base64,…")
    try:
        return _lines(part.get("filename"), base64.b64decode(data).decode("utf-8-sig"))
    except ValueError:
        raise ValueError("file_data is not UTF-8 text in base64") from None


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
    """Text, a refusal, a text document or file, a search result or a tool reference."""

    type: str = "text"
    text: str = ""

    @model_validator(mode="before")
    @classmethod
    def _as_text(cls, part: Any) -> Any:
        if isinstance(part, str):
            note("a part of a message's content is a bare text, and was read as a text part")
            return {"text": part}
        if not isinstance(part, dict) or (kind := str(part.get("type") or "text")) not in _KINDS:
            return part
        return {"text": "" if (text := _KINDS[kind](part)) is None else text}

    @field_validator("type")
    @classmethod
    def _known(cls, kind: str) -> str:
        raise ValueError(f"this server takes text and images, not {kind}")  # a text part has lost its type by now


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
    for part in content:
        if isinstance(part, ImagePart):
            images.append((len(lead + "\n".join(texts)), part.data))
        else:
            texts.append(part.text)
    return Message(role, lead + "\n".join(texts), images=tuple(images))


def with_result_as_text(message: Any) -> Any:
    """For a message whose role says whether its content is a tool's result."""
    is_result = isinstance(message, dict) and message.get("role") in ("tool", "function")
    return (
        message | {"content": _as_result(message["content"])}
        if is_result and message.get("content") is not None
        else message
    )
