"""Reads the text of a DOCX file. It walks the XML, as python-docx's own text leaves out form fields and text boxes."""

import io
import zipfile
from typing import Any

import docx
from docx.oxml import parse_xml

from thinkstrict.documents.document import MOST_BYTES, Document, DocumentError, joined, refuse_over

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how an encrypted DOCX starts, and the older DOC
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = {"pPr", "del", "moveFrom", "Fallback"}  # styles, deleted text, and the second copy of a text box


def read_docx(data: bytes) -> Document:
    if data.startswith(_COMPOUND_FILE):
        raise DocumentError("is locked with a password, or is in Word's old format; save it as a plain .docx")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        refuse_over(sum(each.file_size for each in archive.infolist()), MOST_BYTES, "bytes, unpacked")
    word = docx.Document(io.BytesIO(data))

    def related(*kinds: str) -> list[str]:
        parts = (each.target_part for each in word.part.rels.values() if each.reltype.endswith(kinds))
        return list(dict.fromkeys(_text(parse_xml(part.blob)) for part in parts))

    texts = [*related("/header"), _text(word.element), *related("/footnotes", "/endnotes", "/footer")]
    return joined(map(Document.of, texts))


def _text(element: Any) -> str:
    tag = str(element.tag).rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _UNSEEN or tag in _SIGNS:
        return _SIGNS.get(tag, "")
    inner = "".join(map(_text, element))
    if tag == "tc":
        return inner.strip() + " | "
    return inner.removesuffix(" | ") + "\n" if tag in ("p", "tr") else inner
