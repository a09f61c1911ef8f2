"""Writes a document's text and pictures into a message of a chat completion."""

import base64
from collections.abc import Iterable
from typing import Any

from thinkstrict.images import Image


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def user_message(text: str, image_urls: Iterable[str], *, transcribed: bool) -> dict[str, Any]:
    """The images come first, so that they stay cached when the text changes.

    They are `transcribed` if `text` has what they say. A model that can't see then gets the text alone.
    """
    mark = {"transcribed": True} if transcribed else {}
    parts: list[Any] = [{"type": "image_url", "image_url": {"url": url}, **mark} for url in image_urls]
    if parts and text:
        parts.append({"type": "text", "text": text})
    return {"role": "user", "content": parts or text}
