"""Finds the words in a picture, with rapidocr's models, and which way up it is."""

import functools
import importlib.util
import itertools
import math
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from thinkstrict.documents.layout import Printed

MISSING = "needs OCR, which is not installed; run: pip install 'thinkstrict[ocr]'"

_ONE_AT_A_TIME = threading.Lock()  # the engine keeps a call's settings
_SOUGHT_PIXELS = 1_000_000  # lines are sought in a copy of this size, and then read from the picture itself
_TRIED_LINES = 4  # are read both ways up, unless they read well as they are
_READS_WELL = 0.93
_LEGIBLE = 0.6  # a line's mean sureness, below which it is left out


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
    turn: int  # the quarter turns, anticlockwise, that set the picture upright
    illegible: int  # lines that were seen and not read


def is_installed() -> bool:
    return all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime")))


def recognise(pixels: PIL.Image.Image) -> Recognised:
    with _ONE_AT_A_TIME:
        found = _find(pixels)
        if turn := _turn(pixels, found):
            found = _find(pixels := pixels.rotate(90 * turn, expand=True))
        lines = [_read_any_way(pixels, corners) for corners in found]
    return recognised(lines, pixels.size, turn)


def recognised(lines: list[Line], size: tuple[int, int], turn: int) -> Recognised:
    legible = [line for line in lines if line.score >= _LEGIBLE]
    illegible = sum(line.score < _LEGIBLE and _elongation(line.corners) > 4 for line in lines)
    skew = _skew([line.corners for line in legible])
    return Recognised([word for line in legible for word in _words(line, skew, size)], turn, illegible)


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
        # The language model works meanwhile.
        "EngineConfig.onnxruntime.intra_op_num_threads": min(4, max(1, (os.cpu_count() or 1) // 2)),
    }
    return rapidocr.RapidOCR(params=settings)


def _find(pixels: PIL.Image.Image) -> list[Any]:
    """The corners of each line, clockwise from its top left."""
    scale = min(1.5, math.sqrt(_SOUGHT_PIXELS / (pixels.width * pixels.height)))
    size = [max(1, round(side * scale / 32)) * 32 for side in pixels.size]
    found = _engine()(pixels.resize((size[0], size[1])), use_cls=False, use_rec=False).boxes
    return [] if found is None else list(found * np.divide(pixels.size, size))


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


def _angle(corners: Any) -> float:
    across, down = corners[1] - corners[0]
    return math.atan2(down, across)


def _skew(lines: list[Any]) -> float:
    level = [corners for corners in lines if abs(_angle(corners)) < math.pi / 4]
    if not level:
        return 0.0
    weights = [_elongation(corners) ** 2 for corners in level]
    return float(np.quantile(list(map(_angle, level)), 0.5, weights=weights, method="inverted_cdf"))


def _words(line: Line, skew: float, size: tuple[int, int]) -> Iterator[Printed]:
    start, end, _, below = line.corners
    direction = round((_angle(line.corners) - skew) / (math.pi / 2)) % 4
    angle = skew + direction * math.pi / 2
    straighten = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    length, height = _sides(line.corners)
    middle = (line.corners @ straighten)[:, 1].mean()
    half = min(float(np.median(np.diff(line.places))) if line.places[1:] else 1, height / length) / 2
    sureness = [sure for letter, sure in zip(line.text, line.sureness, strict=True) if not letter.isspace()]
    first = 0
    for text in line.text.split():
        last = first + len(text)
        shares = np.clip([line.places[first] - half, line.places[last - 1] + half], 0, 1)
        tops = start + np.outer(shares, end - start)
        corners = np.vstack([tops, tops + below - start])
        left, right = ((tops + (below - start) / 2) @ straighten)[:, 0]
        box = np.clip([corners.min(axis=0) / size, corners.max(axis=0) / size], 0, 1).flatten().tolist()
        top, bottom = middle - 0.4 * height, middle + 0.4 * height
        yield Printed(text, left, top, right, bottom, tuple(box), direction, first > 0, min(sureness[first:last]))
        first = last
