"""Finds what a page's drawing says about its words: that a box is ticked, or that a word is struck out or unseen."""

import functools
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from thinkstrict.documents.document import Box
from thinkstrict.documents.layout.page import Printed
from thinkstrict.documents.pdf_page import graphics
from thinkstrict.documents.pdf_page.annotations import TICKED, UNTICKED, tick
from thinkstrict.documents.pdf_page.objects import Drawn

_PIXELS = 2_000_000
_MOST_BOXES = 2_000  # more are a chart's points


class Marks:
    def __init__(self, page: pypdfium2.PdfPage, drawn: list[Drawn]) -> None:
        self._page = page
        self._paths = [(each, each.bounds()) for each in drawn if each.kind == pdfium.FPDF_PAGEOBJ_PATH]

    def shows(self, word: Printed) -> bool:
        """False for white on white."""
        inside = self._inside(word.bounds())
        return not inside.size or bool(inside.min() < 235)

    def with_strikes(self, words: list[Printed]) -> Iterator[Printed]:
        """A line that runs on far past a word's own line of text is a table's rule, and no strike."""
        thin = (box for _, box in self._paths if box[3] - box[1] < 3 < box[2] - box[0])
        lines = sorted(((top + bottom) / 2, left, right) for left, top, right, bottom in thin)
        struck: dict[tuple[float, float, float], list[int]] = {}
        for at, word in enumerate(words):
            first, last = (bisect_left(lines, (word.y + ems * word.size,)) for ems in (-0.12, 0.17))
            for line in lines[first:last] if abs(word.angle) < 0.01 else ():
                if line[1] < word.x - 0.4 * word.length and line[2] > word.x + 0.4 * word.length:
                    struck.setdefault(line, []).append(at)
        starts, ends = set(), set()
        for (_, left, right), own in struck.items():
            if sum(words[at].length for at in own) > 0.6 * (right - left):
                starts.add(own[0])
                ends.add(own[-1])
        for at, word in enumerate(words):
            text = f"~~{word.text}" if at in starts else word.text
            yield word._replace(text=f"{text}~~" if at in ends else text) if at in starts or at in ends else word

    def with_ticks(self, words: list[Printed]) -> list[Printed]:
        """Adds the boxes that are only drawn, as in a form that was printed to a file. A sign in one is its tick."""
        boxes = self._boxes(words)
        outside = [word for word in words if word.text[1:] or not any(word.is_in(box) for box in boxes)]
        return outside + [tick(TICKED if self._is_marked(box) else UNTICKED, box) for box in boxes]

    def _boxes(self, words: list[Printed]) -> list[Box]:
        small = [(path, box) for path, box in self._paths if _is_small_square(box)]
        if len(small) > _MOST_BOXES:
            return []
        small = [(path, box) for path, box in small if _is_labelled(box, words)]
        outlined = [(path, box) for path, box in small if graphics.paints(path)[1]]
        empty = [box[2] - box[0] for _, box in outlined if not self._is_marked(box)]
        # A round or a filled shape is an icon, unless the page has an empty one of its size.
        boxes = [box for path, box in outlined if pdfium.FPDFPath_CountSegments(path.handle) in (4, 5)]
        boxes += (box for _, box in small if any(abs(box[2] - box[0] - side) < 0.2 * side for side in empty))
        return _apart(boxes)

    def _is_marked(self, box: Box) -> bool:
        left, top, right, bottom = box
        inset = 0.28 * (right - left)
        inside = self._inside((left + inset, top + inset, right - inset, bottom - inset))
        return bool((inside < 150).sum() > 0.04 * inside.size)

    def _inside(self, box: Box) -> Any:
        scale = self._grey.shape[1] / self._page.get_width()
        left, top, right, bottom = (max(0, round(side * scale)) for side in box)
        return self._grey[top:bottom, left:right]

    @functools.cached_property
    def _grey(self) -> Any:
        picture = graphics.rendered(self._page, _PIXELS, draw_annots=False, may_draw_forms=False)
        return np.asarray(picture.convert("L"))


def _is_small_square(box: Box) -> bool:
    left, top, right, bottom = box
    return 6 < right - left < 24 and 0.85 < (bottom - top) / (right - left) < 1.15


def _is_labelled(box: Box, words: list[Printed]) -> bool:
    """It has a word beside it, and none in it."""
    left, top, right, bottom = box
    level = [
        word.bounds() for word in words if top < word.y < bottom and word.text[0].isalnum() and word.text not in "xX"
    ]
    gaps = [max(start - right, left - end) for start, _, end, _ in level]
    return bool(gaps) and -2 < min(gaps) < 2.5 * (right - left)


def _apart(boxes: list[Box]) -> list[Box]:
    """Squares that touch are a grid, or a comb for letters. Of two in one place, one is kept."""
    kept: list[Box] = []
    for box in boxes:
        side = box[2] - box[0]
        steps = [max(abs(other[0] - box[0]), abs(other[1] - box[1])) for other in kept]
        in_row = [abs(other[0] - box[0]) for other in boxes if abs(other[1] - box[1]) < side / 2]
        if all(step > side / 2 for step in steps) and not any(side / 2 < step < 1.2 * side for step in in_row):
            kept.append(box)
    return kept
