"""A document as JSON, in which it leaves the reading process and is stored.

It holds no picture, but how to draw each page: a reader's `draw`, and its arguments after the bytes that it draws
from. Those are the file's own, or an inner file's, such as a mail's attachment, which the JSON then holds.
"""

import base64
import functools
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from thinkstrict.documents.document import Document, Page, Words
from thinkstrict.images import Image

Json = dict[str, Any]
#: Called with the name of a reader's function, the bytes, and that function's other arguments.
Draw = Callable[..., Image | None]


def to_json(document: Document, data: bytes) -> Json:
    """`data` is the file that it was read from."""
    inner: dict[bytes, int] = {}

    def drawing(draw: Callable[[], Image | None]) -> Json:
        name, (source, *arguments) = _named(draw)
        index = None if source == data else inner.setdefault(source, len(inner))
        return {"by": name, "inner": index, "arguments": arguments}

    pages = [
        _members(page)
        | {"words": base64.b64encode(page.words.packed).decode(), "draw": page.draw and drawing(page.draw)}
        for page in document.pages
    ]
    return _members(document) | {"pages": pages, "inner": [base64.b64encode(each).decode() for each in inner]}


def from_json(members: Mapping[str, Any], data: bytes | None, draw: Draw) -> Document:
    """Without `data`, the file's bytes, the pages that are drawn from them have no `draw`."""
    inner = [base64.b64decode(each) for each in members["inner"]]

    def page(own: Mapping[str, Any]) -> Page:
        words = Words(base64.b64decode(own["words"]))
        drawn = None
        if drawing := own["draw"]:
            source = data if drawing["inner"] is None else inner[drawing["inner"]]
            if source:
                drawn = _Drawing(draw, drawing["by"], source, *drawing["arguments"])
        return Page(**_known(Page, own, "words", "draw"), words=words, draw=drawn)

    return Document(tuple(map(page, members["pages"])), **_known(Document, members, "pages"))


class _Drawing(functools.partial[Image | None]):
    """The `draw` of a page that came from JSON. Its first argument is the name of the reader's function."""


def _named(draw: Callable[[], Image | None]) -> tuple[str, tuple[Any, ...]]:
    if isinstance(draw, _Drawing):
        return draw.args[0], draw.args[1:]
    assert isinstance(draw, functools.partial) and not draw.keywords
    return f"{draw.func.__module__.removeprefix(f'{__package__}.')}:{draw.func.__name__}", draw.args


def _members(value: Document | Page) -> Json:
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _known(kind: type[Document | Page], members: Mapping[str, Any], *but: str) -> Json:
    names = {each.name for each in fields(kind)}.difference(but)
    return {name: _frozen(value) for name, value in members.items() if name in names}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
