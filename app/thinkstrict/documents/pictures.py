"""Reads an image file, and writes images into a message."""

import base64
import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from thinkstrict.documents.document import Document, DocumentError, Page
from thinkstrict.images import Image, ImageError

if TYPE_CHECKING:
    import PIL.Image

_SENT_AS_IT_IS = 2 << 20  # bytes. A larger file is scaled as the server would scale it, so that several fit a request
_QUALITY = 90


def read_picture(data: bytes) -> Document:
    try:
        image = Image(data) if len(data) <= _SENT_AS_IT_IS else as_jpeg(Image(data).pixels())
        image.check_limits()
        image.check_whole()
    except ImageError as error:
        raise DocumentError(str(error)) from None
    return Document((Page(draw=lambda: image),))


def read_embedded(data: bytes) -> Document:
    """A picture inside another file. It is empty for a logo or an icon, and never raises for a bad picture."""
    from thinkstrict.documents import layout, ocr

    try:
        if min((image := Image(data)).size) < 40 or image.size[0] * image.size[1] < 40_000:
            return Document()
        pixels = image.pixels()
    except ImageError as error:
        return Document(unread=(f"a picture {error}",))
    if not ocr.is_installed():
        return Document(unread=(f"a picture {ocr.MISSING}",))
    found = ocr.recognise(pixels)
    text, words = layout.lay_out([word._replace(box=None) for word in found.words])
    unread = ("a picture has text that OCR could not read",) if found.illegible else ()
    return Document((Page(text, words=words),) if text else (), unread=unread)


def as_jpeg(pixels: "PIL.Image.Image") -> Image:
    pixels.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return Image(file.getvalue())


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def user_message(text: str, image_urls: Iterable[str]) -> dict[str, Any]:
    """The images come first, so that they stay cached when the text changes."""
    parts: list[Any] = [{"type": "image_url", "image_url": {"url": url}} for url in image_urls]
    return {"role": "user", "content": parts + [{"type": "text", "text": text}] * bool(text) if parts else text}
