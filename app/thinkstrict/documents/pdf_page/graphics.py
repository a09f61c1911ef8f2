"""Finds what a page draws that may be text and is not written as text: scans, pictures, outlines and ticks."""

import contextlib
import ctypes
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import PIL.Image
import pypdfium2
import pypdfium2.raw as pdfium

from thinkstrict.documents.document import Box
from thinkstrict.documents.layout.page import Printed
from thinkstrict.documents.pdf_page.annotations import TICKED, UNTICKED, tick
from thinkstrict.documents.pdf_page.objects import Drawn, address

Size = tuple[float, float]

_ICON, _LOGO, _WHOLE = 0.004, 0.05, 0.85  # shares of the page
_HEAD, _FOOT = 0.2, 0.88  # where a logo stands, as shares of the page's height
_LETTER, _WORDS = 12, 150  # the segments in the outline of one letter, and of a few words


def share(drawn: Iterable[Drawn], size: Size) -> float:
    return sum((right - left) * (bottom - top) for left, top, right, bottom in map(Drawn.bounds, drawn)) / math.prod(
        size
    )


def pictures(drawn: list[Drawn], size: Size, *, with_logos: bool) -> list[Drawn]:
    """Those that are worth reading, with any letters that are drawn as shapes."""
    images = [each for each in drawn if each.kind == pdfium.FPDF_PAGEOBJ_IMAGE]
    shapes = [each for each in drawn if each.kind == pdfium.FPDF_PAGEOBJ_PATH]
    if not with_logos and share(images, size) < 5 * _LOGO:  # a scan may be cut into many small pieces
        images = [each for each in images if share([each], size) > _ICON and not _is_logo(each, size)]
    letters = [each for each in shapes if _is_lettering(each) and (with_logos or not _is_logo(each, size))]
    has_words = sum(pdfium.FPDFPath_CountSegments(each.handle) for each in letters) > _WORDS
    return images + (shapes if has_words or (with_logos and letters) else [])


def _is_logo(drawn: Drawn, size: Size) -> bool:
    _, top, _, bottom = drawn.bounds()
    return share([drawn], size) < _LOGO and (bottom < _HEAD * size[1] or top > _FOOT * size[1])


def _paints(path: Drawn) -> tuple[bool, bool]:
    """Whether it is filled, and whether it is stroked."""
    pdfium.FPDFPath_GetDrawMode(path.handle, fill := ctypes.c_int(), stroke := ctypes.c_int())
    return bool(fill.value), bool(stroke.value)


def _is_lettering(path: Drawn) -> bool:
    if (segments := pdfium.FPDFPath_CountSegments(path.handle)) < _LETTER or not _paints(path)[0]:
        return False
    left, top, right, bottom = path.bounds()
    return segments > _WORDS or max(right - left, bottom - top) < 2 * segments


def covered(drawn: list[Drawn], size: Size) -> set[int]:
    """What lies under a picture of the whole page, where some scanners put their own OCR's text."""
    wholes = [
        at for at, each in enumerate(drawn) if each.kind == pdfium.FPDF_PAGEOBJ_IMAGE and share([each], size) > _WHOLE
    ]
    return {address(each.handle) for each in drawn[: max(wholes, default=0)]}


def rendered(page: pypdfium2.PdfPage, pixels: int, **options: Any) -> PIL.Image.Image:
    with contextlib.closing(page.render(scale=math.sqrt(pixels / math.prod(page.get_size())), **options)) as bitmap:
        picture: PIL.Image.Image = bitmap.to_pil().convert("RGB")
    return picture


def rendered_alone(page: pypdfium2.PdfPage, drawn: list[Drawn], wanted: set[int], pixels: int) -> PIL.Image.Image:
    """With only the objects at these addresses."""
    for each in drawn:
        pdfium.FPDFPageObj_SetIsActive(each.handle, address(each.handle) in wanted)
    return rendered(page, pixels, draw_annots=False, may_draw_forms=False)


def ticks(page: pypdfium2.PdfPage, drawn: list[Drawn], words: list[Printed]) -> Iterator[Printed]:
    """The boxes that are only drawn, as in a form that was printed to a file: small squares, each beside a word."""
    squares = {tuple(map(round, box)): box for box in _squares(drawn)}
    boxes = [box for box in squares.values() if _is_labelled(box, words)]
    if not boxes:
        return
    grey = np.asarray(rendered(page, 2_000_000, draw_annots=False, may_draw_forms=False).convert("L"))
    scale = grey.shape[1] / page.get_width()
    for left, top, right, bottom in _apart(boxes):
        inset = 0.25 * (right - left)
        rows, columns = (
            slice(max(0, round((low + inset) * scale)), round((high - inset) * scale))
            for low, high in ((top, bottom), (left, right))
        )
        if (inside := grey[rows, columns]).size:
            yield tick(TICKED if (inside < 140).mean() > 0.04 else UNTICKED, (left, top, right, bottom))


def _squares(drawn: list[Drawn]) -> Iterator[Box]:
    for each in drawn:
        if (
            each.kind == pdfium.FPDF_PAGEOBJ_PATH
            and pdfium.FPDFPath_CountSegments(each.handle) in (4, 5)
            and _paints(each)[1]
        ):
            left, top, right, bottom = box = each.bounds()
            if 6 < right - left < 24 and 0.85 < (bottom - top) / (right - left) < 1.15:
                yield box


def _is_labelled(box: Box, words: list[Printed]) -> bool:
    """It has a word beside it, and none in it."""
    left, top, right, bottom = box
    level = [word.bounds() for word in words if top < word.y < bottom and word.text[0].isalnum()]
    gaps = [max(start - right, left - end) for start, _, end, _ in level]
    return bool(gaps) and -2 < min(gaps) < 2.5 * (right - left)


def _apart(boxes: list[Box]) -> list[Box]:
    """Squares that touch are a grid, or a comb for letters. Of two in one place, one is kept."""
    kept = []
    for box in boxes:
        side = box[2] - box[0]
        steps = [max(abs(other[0] - box[0]), abs(other[1] - box[1])) for other in kept]
        in_row = [abs(other[0] - box[0]) for other in boxes if abs(other[1] - box[1]) < side / 2]
        if all(step > side / 2 for step in steps) and not any(side / 2 < step < 1.2 * side for step in in_row):
            kept.append(box)
    return kept
