"""Reads a PDF page by page: the text that it has, and by OCR what it shows and does not have."""

import contextlib
import enum
import functools
import hashlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import PIL.Image
import PIL.ImageOps
import pypdfium2
import pypdfium2.raw as pdfium

from thinkstrict.documents import allowance, ocr
from thinkstrict.documents.document import (
    MOST_CHARACTERS,
    MOST_PAGES,
    MOST_SCANNED_PAGES,
    Document,
    DocumentError,
    Page,
    joined,
    refuse_over,
)
from thinkstrict.documents.layout.page import Printed, lay_out
from thinkstrict.documents.pdf_page import annotations, characters, graphics
from thinkstrict.documents.pdf_page.objects import address, objects
from thinkstrict.documents.pictures import as_jpeg, on_pages, shortfall
from thinkstrict.images import MOST_ELONGATION, SHOWN_PIXELS, Image

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe
_PAGE_PIXELS = 2_000_000  # an A4 page at about 145 dots an inch
_LARGE = 0.1  # of a page. Without OCR, a picture of this size flags the row, and a smaller one is a note
_MARGIN = 16  # pixels around what is recognised

Recognise = Callable[[PIL.Image.Image], ocr.Recognised]


class _Need(enum.IntEnum):
    """How much a page needs OCR."""

    NONE = 0
    CHECK = 1  # it has a scanner's own text, which may be poor
    SMALL = 2  # it has a small picture
    GREAT = 3


class _Read(NamedTuple):
    page: Page
    need: _Need
    fault: str | None = None  # why some of it is not in the text


def read_pdf(data: bytes) -> Document:
    """Every page is read without OCR first, so that a file over a limit is refused before the slow part."""
    with _ONE_AT_A_TIME:
        with _opened(data) as pdf:
            refuse_over(len(pdf), MOST_PAGES, "pages")
            whole, read, length = _beyond_pages(pdf), [], 0
            for index in range(len(pdf)):
                read.append(_Sheet(data, pdf, index).as_written())
                refuse_over(length := length + len(read[-1].page.text), MOST_CHARACTERS, "characters")
        wanting = sorted(
            (index for index, each in enumerate(read) if each.need),
            key=lambda at: (bool(read[at].page.text), -read[at].need),
        )
        refuse_over(sum(not read[index].page.text for index in wanting), MOST_SCANNED_PAGES, "pages with no text")
        recognise = _remembering() if ocr.is_installed() else None
        for count, index in enumerate(wanting):
            if count < MOST_SCANNED_PAGES:
                with _opened(data) as pdf:  # afresh, as PDFium keeps every picture that it has loaded
                    read[index] = _Sheet(data, pdf, index).as_seen(recognise)
            elif read[index].need > _Need.CHECK:
                read[index] = read[index]._replace(
                    fault=f"needs OCR, past the limit of {MOST_SCANNED_PAGES} such pages"
                )
    faults = {index + 1: each.fault for index, each in enumerate(read) if each.fault}
    slight = {number: fault for number, fault in faults.items() if read[number - 1].need < _Need.GREAT}
    grave = {number: fault for number, fault in faults.items() if number not in slight}
    return joined([Document(tuple(each.page for each in read), on_pages(slight), on_pages(grave)), whole])


def draw(data: bytes, index: int, turn: int) -> Image | None:
    """The page after so many quarter turns anticlockwise. None if it is blank."""
    with _ONE_AT_A_TIME, _opened(data) as pdf, contextlib.closing(pdf[index]) as page:
        width, height = page.get_size()
        if max(width, height) > MOST_ELONGATION * min(width, height):
            raise DocumentError(f"has a page, {index + 1}, that is over {MOST_ELONGATION} times as long as it is wide")
        pixels = graphics.rendered(page, _PAGE_PIXELS, rotation=-90 * turn % 360)
    return as_jpeg(pixels) if pixels.getcolors(1) is None else None


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise DocumentError("is locked with a password; save a copy without one") from None
        raise
    with contextlib.closing(pdf):
        pdf.init_forms()
        if pdf.formenv:
            pdfium.FPDF_RemoveFormFieldHighlight(pdf.formenv)
        yield pdf


def _beyond_pages(pdf: pypdfium2.PdfDocument) -> Document:
    """What a viewer shows that is on none of the pages."""
    names = [pdf.get_attachment(index).get_name() for index in range(pdf.count_attachments())]
    unread = [f"the PDF holds another, {name}, which was not read" for name in names if name.lower().endswith(".pdf")]
    if pdf.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
        unread.append("the PDF is an XFA form, whose fields were not read; print it to a PDF")
    return Document(unread=tuple(unread))


def _remembering() -> Recognise:
    """A letterhead or a background is recognised once, however many pages have it."""
    known: dict[bytes, ocr.Recognised] = {}

    def recognise(pixels: PIL.Image.Image) -> ocr.Recognised:
        key = hashlib.sha256(pixels.tobytes()).digest()
        known[key] = known.pop(key, None) or ocr.recognise(pixels)
        if len(known) > 8:
            del known[next(iter(known))]
        return known[key]

    return recognise


class _Sheet:
    """One page. It is closed by the first method that is called."""

    def __init__(self, data: bytes, pdf: pypdfium2.PdfDocument, index: int) -> None:
        allowance.allow(allowance.SECONDS_A_PAGE)
        self._data, self._index = data, index
        typed, self._comments = annotations.flatten(pdf, index)
        self._page = pdf[index]
        self._size = self._page.get_size()
        self._drawn = objects(self._page)
        written = characters.words(self._page, self._drawn)
        covered = graphics.covered(self._drawn, self._size)
        garbage = [each for each in written if each.is_garbage and not each.runs[0].is_invisible]
        legible = [each for each in written if not each.is_garbage]
        is_hidden = [each.runs[0].is_invisible or address(each.runs[0].handle) in covered for each in legible]
        self._seen = [each.word for each, hidden in zip(legible, is_hidden, strict=True) if not hidden]
        self._seen += typed + list(graphics.ticks(self._page, self._drawn, self._seen))
        pictures = graphics.pictures(self._drawn, self._size, with_logos=not self._seen)
        # The text of a scanner's own OCR. With no picture to stand for, it is only hidden text.
        self._layer = [each.word for each, hidden in zip(legible, is_hidden, strict=True) if hidden and pictures]
        self._unwritten = {address(each.handle) for each in pictures}
        self._unwritten |= {address(run.handle) for each in garbage for run in each.runs}
        if garbage or (
            pictures and not self._layer and (not self._seen or graphics.share(pictures, self._size) > _LARGE)
        ):
            self._need = _Need.GREAT
        else:
            self._need = _Need.CHECK if self._layer else _Need.SMALL if pictures else _Need.NONE

    def as_written(self) -> _Read:
        self._page.close()
        return _Read(self._laid_out(self._seen + self._layer, is_picture=False), self._need)

    def as_seen(self, recognise: Recognise | None) -> _Read:
        pixels = graphics.rendered_alone(self._page, self._drawn, self._unwritten, SHOWN_PIXELS)
        self._page.close()
        written = self._seen + self._layer
        ink = PIL.ImageOps.invert(pixels).getbbox()
        if not ink or (not written and ocr.is_blank(pixels)):
            return _Read(self._laid_out(written, is_picture=False), _Need.NONE)
        if not recognise:
            fault = ocr.MISSING if self._need > _Need.CHECK else None
            return _Read(self._laid_out(written, is_picture=self._need != _Need.SMALL), self._need, fault)
        found = self._recognised(recognise, pixels, ink)
        layer, seen = ("".join(word.text for word in words) for words in (self._layer, found.words))
        if layer and (len(seen) < len(layer) / 2 or not ocr.can_read(layer)):
            return _Read(self._laid_out(written, is_picture=True), self._need)
        fault = shortfall(found) if found.words or not found.is_whole or not self._seen else None
        page = self._laid_out(self._seen + _not_under(found.words, self._seen), is_picture=bool(found.words or fault))
        return _Read(page, _Need.GREAT, fault)

    def _recognised(
        self, recognise: Recognise, pixels: PIL.Image.Image, ink: tuple[int, int, int, int]
    ) -> ocr.Recognised:
        found = recognise(PIL.ImageOps.expand(pixels.crop(ink), _MARGIN, "white"))
        scale, left, top = self._size[0] / pixels.width, ink[0] - _MARGIN, ink[1] - _MARGIN
        words = [
            word._replace(
                x=(left + word.x) * scale, y=(top + word.y) * scale, length=word.length * scale, size=word.size * scale
            )
            for word in found.words
        ]
        return found._replace(words=words)

    def _laid_out(self, printed: list[Printed], *, is_picture: bool) -> Page:
        text, words, turn = lay_out(printed, self._size)
        text = "\n\n".join(filter(None, [text, *(f"Comment: {each}" for each in self._comments)]))
        drawn = functools.partial(draw, self._data, self._index, turn)
        return Page(text, self._index + 1, drawn, words, is_picture=is_picture)


def _not_under(found: list[Printed], written: list[Printed]) -> list[Printed]:
    """Where a picture has the same word as the text on it, the text is taken."""
    boxes: dict[str, list[tuple[float, float, float, float]]] = {}
    for word in written:
        boxes.setdefault(word.text, []).append(word.bounds())
    return [
        word
        for word in found
        if not any(
            left < word.x < right and top < word.y < bottom for left, top, right, bottom in boxes.get(word.text, ())
        )
    ]
