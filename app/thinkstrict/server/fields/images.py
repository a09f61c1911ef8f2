"""Reads inline images in each dialect's spelling, and checks a request's images before any reaches the model."""

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from thinkstrict.errors import RequestError
from thinkstrict.images import MOST_IMAGES, Image, ImageError, ImageTooLargeError
from thinkstrict.runtime.limits import too_large
from thinkstrict.server.fields.body import Part
from thinkstrict.server.fields.sloppy import note

Sent = list[tuple[str, Image]]  # each image, after the text that it was sent as

_INLINE = "send an image inline, as data:image/png;base64,…, since this server fetches no URL and opens no path"
#: For each type of part, the paths of keys at which its image may be.
_PLACES: dict[str, list[tuple[str, ...]]] = {
    "image_url": [("image_url", "url"), ("image_url",)],
    "input_image": [("image_url", "url"), ("image_url",)],
    "image": [("source", "data"), ("data",)],  # Anthropic's, and that of an MCP tool's result
}

_sent: ContextVar[Sent] = ContextVar("images")


@contextmanager
def collecting_images() -> Iterator[Sent]:
    """Collects the images that are met while a request is read. Reading decodes none of them."""
    images: Sent = []
    token = _sent.set(images)
    try:
        yield images
    finally:
        _sent.reset(token)


def check_images(images: Sent, body: Callable[[], Any]) -> None:
    """Checks every header against the limits, and only then decodes. `body` is searched for a faulty image's place."""
    for check in (Image.check_limits, Image.check_whole):
        for text, image in dict(images).items():
            try:
                check(image)
            except ImageError as error:
                place = (_path_to(text, body()) or "the image").lstrip(".")
                code = "too_large" if isinstance(error, ImageTooLargeError) else None
                raise RequestError(f"{place} {error}", place, code) from None


def _path_to(text: str, value: Any) -> str | None:
    inner: dict[Any, Any] = (
        dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else {}
    )
    for step, each in inner.items():
        if (rest := _path_to(text, each)) is not None:
            return (f"[{step}]" if isinstance(step, int) else f".{step}") + rest
    return "" if value == text else None


def from_base64(text: str) -> bytes:
    """The bytes of a data URL, or of bare base64. They are empty if it is neither."""
    encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
    encoded = "".join(encoded.split()).rstrip("=")  # `base64` wraps its lines, and some clients drop the padding
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), b"-_", validate=True)
    except ValueError:
        return b""


def _read(text: Any) -> Image:
    if len(images := _sent.get([])) >= MOST_IMAGES:
        raise too_large("the request", MOST_IMAGES, "images", "send those that it needs", "messages")
    if not isinstance(text, str):
        raise ValueError(_INLINE)
    if not (data := from_base64(text)):
        raise ValueError(f"this is no image in base64; {_INLINE}")
    images.append((text, image := Image(data)))
    return image


def _written(image: Image) -> str:
    return base64.b64encode(image.data).decode()


InlineImage = Annotated[Image, PlainValidator(_read, json_schema_input_type=str), PlainSerializer(_written)]


def _found(part: dict[str, Any]) -> str | None:
    for keys in _PLACES.get(str(part.get("type")), ()):
        value: Any = part
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            return value
    return None


def is_image(part: Any) -> bool:
    return str(part.get("type")) in _PLACES if isinstance(part, dict) else isinstance(part, ImagePart)


class ImagePart(Part):
    """An inline image: `image_url` or `input_image` with a data URL in `image_url`, or `image` with `source.data`."""

    type: str
    data: InlineImage = Field(default_factory=lambda: Image(b""))  # set below, from whichever key has it
    transcribed: bool = False  # the message's text has what it says, so a model that can't see can do without it

    @model_validator(mode="before")
    @classmethod
    def _as_data(cls, part: Any) -> Any:
        holder = part["image_url"] if isinstance(part.get("image_url"), dict) else part
        if holder.get("detail") not in (None, "auto"):
            note("an image's detail has no effect, since the model's projector chooses the resolution")
        return {"type": "image", "data": _found(part) or False, "transcribed": part.get("transcribed") or False}
