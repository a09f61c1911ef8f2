"""Reads the text of a PDF, page by page. One that has none is rendered."""

import contextlib
import functools
import math
import threading

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY, FPDFPage_Flatten

from thinkstrict.documents.document import (
    MOST_PAGES,
    MOST_SCANNED_PAGES,
    Document,
    DocumentError,
    Page,
    joined,
    refuse_over,
)
from thinkstrict.documents.pictures import as_jpeg
from thinkstrict.images import MOST_ELONGATION, Image

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe
_MOST_NAMED = 10
_PAGE_PIXELS = 2_000_000  # an A4 page at about 145 dots an inch


def read_pdf(data: bytes) -> Document:
    def page(index: int, text: str = "") -> Page:
        return Page(text, index + 1, functools.partial(_rendered, data, index))

    with _ONE_AT_A_TIME, contextlib.closing(_open(data)) as pdf:
        refuse_over(count := len(pdf), MOST_PAGES, "pages")
        whole = joined(Document((page(index, _text(pdf, index)),)) for index in range(count))
    if not whole.pages:
        refuse_over(count, MOST_SCANNED_PAGES, "pages with no text")
        return Document(tuple(map(page, range(count))))
    blank = sorted(set(range(1, count + 1)) - {each.number for each in whole.pages})
    named = ", ".join(map(str, blank[:_MOST_NAMED])) + (" and others" if len(blank) > _MOST_NAMED else "")
    return Document(whole.pages, (f"pages with no text were not read: {named}",) if blank else ())


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise DocumentError("is locked with a password; save a copy without one") from None
        raise


def _rendered(data: bytes, index: int) -> Image | None:
    """None if the page is blank."""
    with _ONE_AT_A_TIME, contextlib.closing(_open(data)) as pdf, contextlib.closing(_flat(pdf, index)) as page:
        width, height = page.get_size()
        if max(width, height) > MOST_ELONGATION * min(width, height):
            raise DocumentError(f"has a page, {index + 1}, that is over {MOST_ELONGATION} times as long as it is wide")
        with contextlib.closing(page.render(scale=math.sqrt(_PAGE_PIXELS / (width * height)))) as bitmap:
            pixels = bitmap.to_pil().convert("RGB")
    return as_jpeg(pixels) if pixels.getcolors(1) is None else None


def _flat(pdf: pypdfium2.PdfDocument, index: int) -> pypdfium2.PdfPage:
    if pdf.get_formtype():  # what was typed into a form is not part of the page until it is flattened
        with contextlib.closing(pdf[index]) as page:
            FPDFPage_Flatten(page, 0)
    return pdf[index]


def _text(pdf: pypdfium2.PdfDocument, index: int) -> str:
    with contextlib.closing(_flat(pdf, index)) as page:
        text: str = page.get_textpage().get_text_range()
    return text.replace("\r\n", "\n").replace("\ufffe", "-\n")  # the second is a hyphen at the end of a line
