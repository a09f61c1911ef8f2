"""Finds the words in a picture, with rapidocr's models, whichever way up it is."""

import functools
import importlib.util
import itertools
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import regex

from thinkstrict.documents import allowance
from thinkstrict.documents.layout.page import Printed

MISSING = "needs OCR, which is not installed; run: pip install 'thinkstrict[ocr]'"
NO_TEXT = "has no text that OCR could find"

_ONE_AT_A_TIME = threading.Lock()  # the engine keeps a call's settings
_FIRST_PIXELS, _MOST_PIXELS = 1_000_000, 2_500_000  # of the copy in which lines are sought
_BEST_HEIGHT = 26  # pixels, of a line in that copy
_TRIED_LINES = 4  # are read both ways up, unless they read well as they are
_READS_WELL = 0.93
_LEGIBLE, _LEGIBLE_SHORT = 0.6, 0.7  # a line's mean sureness, below which it is left out. Specks read as short lines
_FONT = 0.8  # of a line's height, as it is found with a margin
_SCRIPTS = regex.compile(r"[\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}]")
_SURE = 0.9
_CENTS = regex.compile(r"(?<=\d[.,])\d\d(?![\d.,])")
_LOOK_ALIKES = [
    (regex.compile(r"[Oo](?=[.,]\d\d\b)|(?<=\b\d+[.,/]?)[Oo](?=[\d.,/]*\d\b)"), "0"),
    (regex.compile(r"(?<=\b\p{Lu}{2,})0(?=\p{Lu}{2,}\b)"), "O"),
    (regex.compile(r"(?<=\b\p{L}\p{Ll}+)1(?=\p{Ll}*\b)"), "l"),
]


class Line(NamedTuple):
    corners: Any  # four points, clockwise from where its text starts
    text: str
    sureness: list[float]  # of each character
    places: list[float]  # of each character that is not a space, as a share of the line's length

    @property
    def score(self) -> float:
        return sum(self.sureness) / len(self.sureness) if self.text.strip() else 0.0


class Recognised(NamedTuple):
    words: list[Printed]
    is_whole: bool  # False if lines were seen that could not be read

    @property
    def fault(self) -> str | None:
        """Why a page that is not blank was not read whole. It follows the page's name."""
        if not self.is_whole:
            return "has lines that OCR could not read"
        return None if self.words else NO_TEXT


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


def is_blank(pixels: PIL.Image.Image) -> bool:
    """Paper's grain, and a scanner's shadow at the edge, are no ink."""
    grey = np.asarray(pixels.convert("L").reduce(2), dtype=np.int16)
    down, across = (side // 25 for side in grey.shape)
    inner = grey[down : grey.shape[0] - down, across : grey.shape[1] - across]
    return bool((abs(inner - np.median(inner)) > 24).mean() < 0.0001)


def recognise(pixels: PIL.Image.Image) -> Recognised:
    """The words are placed in the picture as it is given, in pixels."""
    allowance.allow(allowance.SECONDS_A_SCAN)
    with _ONE_AT_A_TIME:
        return recognised([_read_any_way(pixels, corners) for corners in _lines(pixels)])


def recognised(lines: list[Line]) -> Recognised:
    legible = [line for line in lines if line.score >= (_LEGIBLE if line.places[3:] else _LEGIBLE_SHORT)]
    lost = sum(line.score < _LEGIBLE and _elongation(line.corners) > 4 for line in lines)
    return Recognised([word for line in legible for word in _words(line)], lost <= min(1, len(lines) // 10))


def can_read(text: str) -> bool:
    """Whether the model knows this text's script."""
    letters = [letter for letter in text if letter.isalpha()]
    return 10 * sum(not _SCRIPTS.match(letter) for letter in letters) <= len(letters)


@functools.cache
def _engine() -> Any:
    import rapidocr

    models = Path(rapidocr.__file__).parent / "models"  # named, since it downloads a model that it must look for
    settings = {
        "Global.log_level": "critical",
        "Global.return_word_box": True,
        "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
        "Det.limit_type": "max",
        "Det.limit_side_len": 8000,
        "Det.thresh": 0.15,  # at the usual 0.3 and 0.5, many a lone digit is missed
        "Det.box_thresh": 0.25,
        "Det.max_candidates": 10_000,
        "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
        "Rec.rec_img_shape": [3, 48, 96],  # a shorter line is padded to this
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # the language model works meanwhile
    }
    return rapidocr.RapidOCR(params=settings)


def _find(pixels: PIL.Image.Image, turn: int, part: tuple[int, int, int, int], scale: float) -> list[Any]:
    """The corners of each line, clockwise from what is its top left after so many quarter turns anticlockwise."""
    left, top, right, bottom = part
    size = right - left, bottom - top
    width, height = (max(1, round(side * scale / 32)) * 32 for side in size)
    upright = pixels.resize((width, height), box=part).rotate(90 * turn, expand=True)
    found = _engine()(upright, use_cls=False, use_rec=False).boxes
    if found is None:
        return []
    shares = found / upright.size
    for _ in range(turn):
        shares = np.stack([1 - shares[..., 1], shares[..., 0]], axis=-1)
    return list(shares * size + (left, top))


def _lines(pixels: PIL.Image.Image) -> list[Any]:
    """A second look is taken at a page that is turned, and a closer one at small print, to find its lone digits."""
    scale = min(1.5, math.sqrt(_FIRST_PIXELS / (pixels.width * pixels.height)))
    if not (found := _find(pixels, 0, (0, 0, *pixels.size), scale)):
        return []
    turn = _turn(pixels, found)
    height = float(np.median([min(_sides(corners)) for corners in found]))
    left, top = np.maximum(np.min(found, axis=(0, 1)) - 8 * height, 0).astype(int).tolist()
    right, bottom = np.minimum(np.max(found, axis=(0, 1)) + 8 * height, pixels.size).astype(int).tolist()
    closer = min(_BEST_HEIGHT / height, math.sqrt(_MOST_PIXELS / ((right - left) * (bottom - top))))
    if closer > 1.4 * scale:
        return _find(pixels, turn, (left, top, right, bottom), closer)
    return _find(pixels, turn, (0, 0, *pixels.size), scale) if turn else found


def _sides(corners: Any) -> tuple[float, float]:
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def _elongation(corners: Any) -> float:
    length, height = _sides(corners)
    return length / height


def _turned(corners: Any, turn: int) -> Any:
    return np.roll(corners, -turn, axis=0)


def _turn(pixels: PIL.Image.Image, found: list[Any]) -> int:
    """Most lines lie across or down the page. Which end they start at shows in how well they read."""
    turn = int(sum(length - height for length, height in map(_sides, found)) < 0)
    lines = sorted((_turned(corners, turn) for corners in found), key=lambda each: abs(_elongation(each) - 8))
    tried = lines[:_TRIED_LINES]
    score = sum(_read(pixels, corners).score for corners in tried)
    if score >= _READS_WELL * len(tried):
        return turn
    flipped = sum(_read(pixels, _turned(corners, 2)).score for corners in tried)
    return turn + 2 if flipped > max(score, _LEGIBLE * len(tried)) else turn


def _read_any_way(pixels: PIL.Image.Image, corners: Any) -> Line:
    """A tall box is a narrow character, or a line that runs up or down the margin."""
    line = _read(pixels, corners)
    if _elongation(corners) > 0.4:
        return line
    sideways = (_read(pixels, _turned(corners, turn)) for turn in (1, 3))
    return max(line, *sideways, key=lambda each: each.score * len(each.text))


def _read(pixels: PIL.Image.Image, corners: Any) -> Line:
    length, height = (max(1, round(side)) for side in _sides(corners))
    outline = corners[[0, 3, 2, 1]].flatten().tolist()
    strip = pixels.transform((length, height), PIL.Image.Transform.QUAD, outline, PIL.Image.Resampling.BICUBIC)
    read = _engine().recognize_txt([np.asarray(strip)[:, :, ::-1]])
    letters = read.word_results[0]
    places = [(column + 0.5) / letters.line_txt_len for column in itertools.chain(*letters.word_cols)]
    return Line(corners, read.txts[0], letters.confs, places)


def _words(line: Line) -> Iterator[Printed]:
    start, end = (line.corners[0] + line.corners[3]) / 2, (line.corners[1] + line.corners[2]) / 2
    angle = math.atan2(end[1] - start[1], end[0] - start[0])
    length, height = _sides(line.corners)
    pitch = min(float(np.median(np.diff(line.places))) if line.places[1:] else 1, height / length)
    sureness = [sure for letter, sure in zip(line.text, line.sureness, strict=True) if not letter.isspace()]
    letters = "".join(_mended(line).split())
    for first, last in itertools.pairwise([0, *_spaces(line, letters, pitch, height / length), len(letters)]):
        left, right = max(0, line.places[first] - pitch / 2), min(1, line.places[last - 1] + pitch / 2)
        x, y = (start + (end - start) * (left + right) / 2).tolist()
        sizes = (right - left) * length, _FONT * height
        yield Printed(letters[first:last], x, y, *sizes, angle, first > 0, min(sureness[first:last]))


def _mended(line: Line) -> str:
    """Where the model was unsure between look-alikes, such as O and 0, their neighbours decide."""
    text = line.text
    for pattern, letter in _LOOK_ALIKES:
        for found in pattern.finditer(text):
            if line.sureness[at := found.start()] < _SURE:
                text = text[:at] + letter + text[at + 1 :]
    return text


def _spaces(line: Line, letters: str, pitch: float, height: float) -> Iterator[int]:
    """The indexes of the `letters` that start a word. The model leaves some spaces out, and puts one before cents."""
    written = set(itertools.accumulate(map(len, line.text.split())))
    for at in range(1, len(letters)):
        gap = line.places[at] - line.places[at - 1]
        if at in written:
            is_space = gap > 1.6 * pitch or not _CENTS.match(letters, at)
        else:
            is_space = gap > max(2.2 * pitch, height * (0.7 if letters[at - 1 : at + 1].isdigit() else 1.3))
        if is_space:
            yield at
