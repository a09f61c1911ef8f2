"""Makes words of a page's characters, and tells those that can be trusted from those that need OCR."""

import contextlib
import ctypes
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium
import regex

from thinkstrict.documents.layout import direction
from thinkstrict.documents.layout.page import Printed
from thinkstrict.documents.pdf_page.objects import Drawn, address, shown

_SIGNS = {
    "wingdings2": {0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒", 0xA3: "☐", 0x2A: "☐"},
    "wingdings": {0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑", 0x78: "☒", 0x6F: "☐", 0x71: "☐", 0xA8: "☐"},
}
_UNMAPPED = regex.compile(r"[\p{Cc}\p{Co}\p{Cn}\ufffd]")
_ODD = regex.compile(r"[!\"#$&*+;<=>?@\[\\\]^`{|}~\x80-\u024f]")  # what a wrong map tends to give
_SHAPED = regex.compile(r"[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")  # ligatures, and Arabic letters' forms
_UNSEEN = regex.compile(r"[\p{Cc}\p{Co}\p{Cn}\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_HYPHENS = (0x2, 0xAD, 0xFFFE)  # PDFium's for one at the end of a line, and the soft one where it is drawn
_ABOVE_BASELINE = 0.3  # ems, to a word's middle


class Run(NamedTuple):
    """What the characters of one text object have in common."""

    handle: Any
    font: int
    signs: dict[int, str] | None
    is_invisible: bool
    angle: float
    size: float
    baseline: float
    along: tuple[float, float, float]  # gives a point's place along the line, from its x, its y and 1


@dataclass
class _Word:
    run: Run
    left: float
    right: float
    follows: bool
    glyphs: list[tuple[float, str]] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    unmapped: int = 0


class Written(NamedTuple):
    word: Printed
    runs: list[Run]
    is_garbage: bool  # its font does not say which letters it draws


def words(page: pypdfium2.PdfPage, drawn: list[Drawn]) -> list[Written]:
    """In the order in which they are drawn, without those that are off the page."""
    _keep_glyphless(drawn)
    with contextlib.closing(page.get_textpage()) as text:
        found = list(_words(text.raw, shown(page)))
    garbage = _garbage_fonts(found)
    width, height = page.get_size()
    written, seen = [], set()
    for each in found:
        word = _printed(each)
        place = word.text, round(word.x / word.size * 2), round(word.y / word.size * 2)  # bold may be drawn twice
        is_garbage = each.run.font in garbage
        if (word.text or is_garbage) and 0 <= word.x <= width and 0 <= word.y <= height and place not in seen:
            seen.add(place)
            written.append(Written(word, each.runs, is_garbage))
    return written


def _keep_glyphless(drawn: list[Drawn]) -> None:
    """PDFium drops text that has no extent, as it has when no font here can draw it. An outline gives it one."""
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    for handle, kind, _ in drawn:
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            pdfium.FPDFPageObj_GetBounds(handle, left, bottom, right, top)
            if left.value == right.value and not pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(handle)):
                mode = pdfium.FPDFTextObj_GetTextRenderMode(handle)
                pdfium.FPDFTextObj_SetTextRenderMode(handle, pdfium.FPDF_TEXTRENDERMODE_STROKE)
                pdfium.FPDFPageObj_Transform(handle, 1, 0, 0, 1, 0, 0)  # has its extent worked out again
                pdfium.FPDFTextObj_SetTextRenderMode(handle, mode)


def _characters(text: Any) -> Iterator[tuple[int, str]]:
    high = 0
    for index in range(pdfium.FPDFText_CountChars(text)):
        code = pdfium.FPDFText_GetUnicode(text, index)
        if 0xD800 <= code < 0xDC00:
            high = code
        elif 0xDC00 <= code < 0xE000:
            yield index, (chr(high) + chr(code)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")[-1]
        elif code in _HYPHENS and (code == 0xAD or pdfium.FPDFText_IsHyphen(text, index)):
            yield index, "-"
        else:
            yield index, chr(code) if code < 0x110000 else "\ufffd"


def _words(text: Any, matrix: pypdfium2.PdfMatrix) -> Iterator[_Word]:
    runs: dict[int, Run] = {}
    fonts: dict[int, dict[int, str] | None] = {}
    box = pdfium.FS_RECTF()
    word: _Word | None = None
    last: Run | None = None
    is_spaced, typed = False, 0
    for index, letter in _characters(text):
        if letter in " \r\n\t" or (letter.isspace() and letter > "\x85"):
            is_spaced, typed = True, typed + (not pdfium.FPDFText_IsGenerated(text, index))
            continue
        handle = pdfium.FPDFText_GetTextObject(text, index)
        if not handle or not pdfium.FPDFText_GetLooseCharBox(text, index, box):
            continue
        if not (run := runs.get(key := address(handle))):
            run = runs[key] = _run(text, index, handle, matrix, box, fonts)
        x, y, shift = run.along
        left, right = sorted((x * box.left, x * box.right))
        low, high = sorted((y * box.bottom, y * box.top))
        left, right = left + low + shift, right + high + shift
        if word is None or typed or not _goes_on(word, run, left, right, is_spaced and run is last):
            yield from [word] if word else []
            # A space at the end of a table's cell does not reach to the next one.
            follows = (
                word is not None and typed > 0 and (run is last or left - word.right < (0.6 * typed + 0.6) * run.size)
            )
            word = _Word(run, left, right, follows)
        elif run is not last and letter.isdigit() and word.glyphs[-1][1][-1:].isdigit() and _is_raised(run, last):
            letter = f"^{letter}"
        if run.signs is not None:
            letter = run.signs.get(ord(letter) & 0xFF, "•")
        else:
            word.unmapped += pdfium.FPDFText_HasUnicodeMapError(text, index) == 1 or not letter.isprintable()
        word.left, word.right = min(word.left, left), max(word.right, right)
        word.glyphs.append(((left + right) / 2, letter))
        if run is not last or not word.runs:
            word.runs.append(run)
        last, is_spaced, typed = run, False, 0
    yield from [word] if word else []


def _run(text: Any, index: int, handle: Any, matrix: Any, box: Any, fonts: dict[int, Any]) -> Run:
    pdfium.FPDFText_GetMatrix(text, index, raw := pdfium.FS_MATRIX())
    own = pypdfium2.PdfMatrix.from_raw(raw).multiply(matrix)
    points = pdfium.FPDFText_GetFontSize(text, index)
    angle = math.atan2(own.b * points, own.a * points)
    cosine, sine = math.cos(angle), math.sin(angle)
    size = abs(points * (own.d * cosine - own.c * sine))
    extent = max(box.top - box.bottom, box.right - box.left, 1)
    if not extent / 4 < size < extent * 4:  # a Type 3 font has a scale of its own
        size = extent
    pdfium.FPDFText_GetCharOrigin(text, index, x := ctypes.c_double(), y := ctypes.c_double())
    across, down = matrix.on_point(x.value, y.value)
    font = pdfium.FPDFTextObj_GetFont(handle)
    if (key := address(font)) not in fonts:
        pdfium.FPDFFont_GetBaseFontName(font, name := ctypes.create_string_buffer(128), len(name))
        plain = regex.sub(r"\W", "", name.value.decode("latin-1").lower())
        fonts[key] = next((signs for known, signs in _SIGNS.items() if known in plain), None)
    is_invisible = pdfium.FPDFTextObj_GetTextRenderMode(handle) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE
    a, b, c, d, e, f = matrix.get()
    along = a * cosine + b * sine, c * cosine + d * sine, e * cosine + f * sine
    return Run(handle, key, fonts[key], is_invisible, angle, size, down * cosine - across * sine, along)


def _goes_on(word: _Word, run: Run, left: float, right: float, is_spaced: bool) -> bool:
    """Within a text object, PDFium can tell spaced-out letters from words. Between two, the gap decides."""
    gap, size = max(left - word.right, word.left - right), max(run.size, word.run.size)
    if run is word.runs[-1]:
        return gap < 0.1 * size if is_spaced else gap < 0.7 * size
    is_in_line = abs(run.baseline - word.run.baseline) < 0.6 * size and abs(run.angle - word.run.angle) < 0.1
    return is_in_line and gap < 0.14 * size and run.is_invisible == word.run.is_invisible


def _is_raised(run: Run, last: Run | None) -> bool:
    return last is not None and last.baseline - run.baseline > 0.15 * last.size and run.size < 0.9 * last.size


def _printed(word: _Word) -> Printed:
    text = "".join(letter for _, letter in word.glyphs)
    if not text.isascii() or not text.isprintable():
        if direction.has_from_right(text):
            text = direction.spelled(_from_left(word.glyphs))
        text = _SHAPED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    run = word.run
    along, down = (word.left + word.right) / 2, run.baseline - _ABOVE_BASELINE * run.size
    cosine, sine = math.cos(run.angle), math.sin(run.angle)
    x, y = along * cosine - down * sine, along * sine + down * cosine
    return Printed(text, x, y, word.right - word.left, run.size, run.angle, word.follows)


def _from_left(letters: list[tuple[float, str]]) -> list[str]:
    """The letters of a ligature have one place, and stay together."""
    glyphs: dict[float, str] = defaultdict(str)
    for place, letter in letters:
        glyphs[place] += letter
    return [glyphs[place] for place in sorted(glyphs)]


def _garbage_fonts(found: list[_Word]) -> set[int]:
    """A lone unknown glyph is a bullet or an icon. In a word, it is a letter that would be lost."""
    texts: dict[int, list[str]] = defaultdict(list)
    garbage = set()
    for word in found:
        texts[word.run.font] += (letter for _, letter in word.glyphs)
        if word.unmapped and len(word.glyphs) > 2 and len({run.font for run in word.runs}) == 1:
            garbage.add(word.run.font)
    for font, letters in texts.items():
        odd = _ODD.findall("".join(letters))
        if len(set(odd)) >= 6 and len(odd) > 0.4 * len(letters):
            garbage.add(font)
    return garbage
