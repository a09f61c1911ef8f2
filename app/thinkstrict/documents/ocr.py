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

_ONE_AT_A_TIME = threading.Lock()  # the engine keeps a call's settings
_SOUGHT_PIXELS = 1_000_000  # lines are sought in a copy of this size, and then read from the picture itself
_TRIED_LINES = 4  # are read both ways up, unless they read well as they are
_READS_WELL = 0.93
_LEGIBLE = 0.6  # a line's mean sureness, below which it is left out
_FONT = 0.8  # of a line's height, as it is found with a margin
_SCRIPTS = regex.compile(r"[\p{Latin}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}]")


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
        found = _find(pixels, 0)
        if turn := _turn(pixels, found):
            found = _find(pixels, turn)
        return recognised([_read_any_way(pixels, corners) for corners in found])


def recognised(lines: list[Line]) -> Recognised:
    legible = [line for line in lines if line.score >= _LEGIBLE]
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
        "Det.max_candidates": 10_000,
        "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
        "Rec.rec_img_shape": [3, 48, 96],  # a shorter line is padded to this
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # the language model works meanwhile
    }
    return rapidocr.RapidOCR(params=settings)


def _find(pixels: PIL.Image.Image, turn: int) -> list[Any]:
    """The corners of each line, clockwise from what is its top left after so many quarter turns anticlockwise."""
    scale = min(1.5, math.sqrt(_SOUGHT_PIXELS / (pixels.width * pixels.height)))
    width, height = (max(1, round(side * scale / 32)) * 32 for side in pixels.size)
    upright = pixels.resize((width, height)).rotate(90 * turn, expand=True)
    found = _engine()(upright, use_cls=False, use_rec=False).boxes
    if found is None:
        return []
    shares = found / upright.size
    for _ in range(turn):
        shares = np.stack([1 - shares[..., 1], shares[..., 0]], axis=-1)
    return list(shares * pixels.size)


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
    half = min(float(np.median(np.diff(line.places))) if line.places[1:] else 1, height / length) / 2  # of a letter
    sureness = [sure for letter, sure in zip(line.text, line.sureness, strict=True) if not letter.isspace()]
    first = 0
    for text in line.text.split():
        last = first + len(text)
        left, right = max(0, line.places[first] - half), min(1, line.places[last - 1] + half)
        x, y = (start + (end - start) * (left + right) / 2).tolist()
        yield Printed(text, x, y, (right - left) * length, _FONT * height, angle, first > 0, min(sureness[first:last]))
        first = last
