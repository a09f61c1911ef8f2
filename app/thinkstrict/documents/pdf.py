"""Reads the text of a PDF, page by page."""

import contextlib
import threading

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY, FPDFPage_Flatten

from thinkstrict.documents.document import MOST_PAGES, Document, DocumentError, joined, refuse_over

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe
_MOST_NAMED = 10


def read_pdf(data: bytes) -> Document:
    with _ONE_AT_A_TIME, contextlib.closing(_open(data)) as pdf:
        refuse_over(len(pdf), MOST_PAGES, "pages")
        whole = joined(Document(_text(pdf, index), ((0, index + 1),)) for index in range(len(pdf)))
        blank = sorted(set(range(1, len(pdf) + 1)) - {page for _, page in whole.pages})
    if not whole.text:
        raise DocumentError("has no text, so it may be a scan; run it through OCR first")
    named = ", ".join(map(str, blank[:_MOST_NAMED])) + " and others" * (len(blank) > _MOST_NAMED)
    return Document(whole.text, whole.pages, (f"pages with no text were not read: {named}",) if blank else ())


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise DocumentError("is locked with a password; save a copy without one") from None
        raise


def _text(pdf: pypdfium2.PdfDocument, index: int) -> str:
    if pdf.get_formtype():  # what was typed into a form is not among the page's text until it is flattened
        with contextlib.closing(pdf[index]) as page:
            FPDFPage_Flatten(page, 0)
    with contextlib.closing(pdf[index]) as page:
        text: str = page.get_textpage().get_text_range()
    return text.replace("\r\n", "\n").replace("\ufffe", "-\n")  # the second is a hyphen at the end of a line
