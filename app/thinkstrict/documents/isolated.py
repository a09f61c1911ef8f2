"""Reads files and draws their pages in a process of its own, so that a file that crashes a library fails alone."""

import json
from collections.abc import Mapping
from threading import Event
from typing import Any

from thinkstrict.documents import json_form
from thinkstrict.documents.document import Document
from thinkstrict.documents.processes import ask
from thinkstrict.documents.reading import TEXT, Kind, read_document
from thinkstrict.images import Image


def read(data: bytes, kind: Kind | None, encoding: str = "utf-8-sig", *, stop: Event | None = None) -> Document:
    """As `read_document`, from any thread. Setting `stop` ends the reading with a DocumentError."""
    if kind in (TEXT, None) or not data:  # no library reads these
        return read_document(data, kind, encoding)
    return restored(json.loads(ask("read", data, kind, encoding, stop=stop)), data)


def restored(members: Mapping[str, Any], data: bytes | None = None) -> Document:
    """The document that `json_form.to_json` wrote. Given the file's bytes, it can draw its pages again."""
    return json_form.from_json(members, data, _drawn)


def _drawn(function: str, data: bytes, *arguments: Any) -> Image | None:
    """What each page's `draw` calls. Nothing is read or recognised again."""
    picture = ask("draw", data, function, *arguments)
    return Image(picture) if picture else None
