"""Finds the words in a picture, with rapidocr's models, whichever way up it is."""

import functools
import importlib.util
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import regex

from thinkstrict.documents import allowance
from thinkstrict.documents.layout.page import Printed

MISSING = "needs OCR, which is not installed; run: pip install 'thinkstrict[ocr]'"
NO_TEXT = "has no text that OCR could find"
BLANK, SPECKS = 0.00001, 0.0005  # of ink. A page with less is not read; is no loss if no text is found on it

_ONE_AT_A_TIME = threading.Lock()  # the engine keeps a call's settings
_FIRST_PIXELS, _MOST_PIXELS = 1_000_000, 2_500_000  # of the copy in which lines are sought
_BEST_HEIGHT = 26  # pixels, of a line in that copy
_SKEWED, _SIDEWAYS = math.radians(3), math.radians(20)  # a page is then set level; a line is then not one of its own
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


def ink(pixels: PIL.Image.Image) -> float:
    """The share of the picture that has any. Paper's grain, and a scanner's shadow at the edge, are none."""
    grey = np.asarray(pixels.convert("L").reduce(2), dtype=np.int16)
    down, across = (side // 25 for side in grey.shape)
    inner = grey[down : grey.shape[0] - down, across : grey.shape[1] - across]
    return float((abs(inner - np.median(inner)) > 24).mean())


def recognise(pixels: PIL.Image.Image) -> Recognised:
    """The words are placed in the picture as it is given, in pixels."""
    allowance.allow(allowance.SECONDS_A_SCAN)
    with _ONE_AT_A_TIME:
        level, found = pixels, _find(pixels)
        angle = _angle(pixels, found) if found else 0.0
        if abs(angle) > _SKEWED:
            level = pixels.rotate(math.degrees(angle), PIL.Image.Resampling.BICUBIC, expand=True, fillcolor="white")
            found = _find(level)
        lines = [_read_any_way(level, corners) for corners in _closer(level, found)]
    words, is_whole = recognised(lines)
    if level is not pixels:
        words = [_turned_back(word, angle, level.size, pixels.size) for word in words]
    return Recognised(words, is_whole)


def recognised(lines: list[Line]) -> Recognised:
    legible = [line for line in lines if line.score >= (_LEGIBLE if line.places[3:] else _LEGIBLE_SHORT)]
    scores = [line.score for line in lines if _elongation(line.corners) > 2]
    lost, poor = (sum(score < bar for score in scores) for bar in (_LEGIBLE, _READS_WELL))
    is_whole = lost <= min(2, len(scores) // 10) and poor <= 0.4 * len(scores)
    slope = _slope([line.corners for line in legible])
    return Recognised([word for line in legible for word in _words(line, slope)], is_whole)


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


def _first_scale(pixels: PIL.Image.Image) -> float:
    return min(1.5, math.sqrt(_FIRST_PIXELS / (pixels.width * pixels.height)))


def _find(pixels: PIL.Image.Image, scale: float | None = None) -> list[Any]:
    """The corners of each line, clockwise from its top left."""
    width, height = (max(1, round(side * (scale or _first_scale(pixels)) / 32)) * 32 for side in pixels.size)
    found = _engine()(pixels.resize((width, height)), use_cls=False, use_rec=False).boxes
    return [] if found is None else list(found / (width, height) * pixels.size)


def _closer(pixels: PIL.Image.Image, found: list[Any]) -> list[Any]:
    """Small print is sought again at a larger scale, since its lone digits are missed."""
    if not found:
        return []
    height = float(np.median([min(_sides(corners)) for corners in found]))
    left, top = np.maximum(np.min(found, axis=(0, 1)) - 8 * height, 0).astype(int).tolist()
    right, bottom = np.minimum(np.max(found, axis=(0, 1)) + 8 * height, pixels.size).astype(int).tolist()
    scale = min(_BEST_HEIGHT / height, math.sqrt(_MOST_PIXELS / ((right - left) * (bottom - top))))
    if scale < 1.4 * _first_scale(pixels):
        return found
    closer = [np.add(corners, (left, top)) for corners in _find(pixels.crop((left, top, right, bottom)), scale)]
    return closer if len(closer) >= 0.8 * len(found) else found


def _sides(corners: Any) -> tuple[float, float]:
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def _elongation(corners: Any) -> float:
    length, height = _sides(corners)
    return length / height


def _turned(corners: Any, turn: int) -> Any:
    return np.roll(corners, -turn, axis=0)


def _direction(corners: Any) -> float:
    across, down = corners[1] - corners[0]
    return math.atan2(down, across)


def _angle(pixels: PIL.Image.Image, found: list[Any]) -> float:
    """By which the text is turned, clockwise. Which end its lines start at shows in how well they read."""
    lengthwise = [corners if _elongation(corners) > 1 else _turned(corners, 1) for corners in found]
    doubled = sum(_elongation(corners) ** 2 * np.exp(2j * _direction(corners)) for corners in lengthwise)
    angle = float(np.angle(doubled)) / 2  # doubled, since a line and its reverse lie the same way
    if max(map(_elongation, lengthwise)) < 2:  # a few letters say nothing of it
        return 0.0
    along = [corners for corners in lengthwise if abs(math.sin(_direction(corners) - angle)) < 0.5]
    along.sort(key=lambda corners: abs(_elongation(corners) - 8))
    tried = [_turned(each, 0 if math.cos(_direction(each) - angle) > 0 else 2) for each in along[:_TRIED_LINES]]
    score = sum(_read(pixels, corners).score for corners in tried)
    if score >= _READS_WELL * len(tried):
        return angle
    flipped = sum(_read(pixels, _turned(corners, 2)).score for corners in tried)
    return angle + math.pi if flipped > max(score, _LEGIBLE * len(tried)) else angle


def _turned_back(word: Printed, angle: float, level: tuple[int, int], given: tuple[int, int]) -> Printed:
    place = complex(word.x - level[0] / 2, word.y - level[1] / 2) * complex(math.cos(angle), math.sin(angle))
    return word._replace(x=place.real + given[0] / 2, y=place.imag + given[1] / 2, angle=word.angle + angle)


def _slope(lines: list[Any]) -> Callable[[float], float]:
    """The lines' angle at each height. One line's own is rough, and in a photo it changes down the page."""
    level = [corners for corners in lines if abs(_direction(corners)) < _SIDEWAYS]
    heights, angles = [corners[:, 1].mean() for corners in level], list(map(_direction, level))
    if sum(_elongation(corners) > 4 for corners in level) < 5 or np.ptp(heights) < 5 * _sides(level[0])[1]:
        mean = float(np.average(angles, weights=[_elongation(corners) ** 2 for corners in level])) if level else 0.0
        return lambda _: mean
    return np.polynomial.Polynomial.fit(heights, angles, 1, w=[min(12, _elongation(corners)) for corners in level])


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


def _words(line: Line, slope: Callable[[float], float]) -> Iterator[Printed]:
    start, end = (line.corners[0] + line.corners[3]) / 2, (line.corners[1] + line.corners[2]) / 2
    if abs(angle := _direction(line.corners)) < _SIDEWAYS:
        angle = float(slope((start[1] + end[1]) / 2))
    length, height = _sides(line.corners)
    pitch = min(float(np.median(np.diff(line.places))) if line.places[1:] else 1, height / length)
    sureness = [sure for letter, sure in zip(line.text, line.sureness, strict=True) if not letter.isspace()]
    letters = "".join(_mended(line).split())
    starts = list(_spaces(line, letters, pitch, height / length))
    gaps = {at: line.places[at] - line.places[at - 1] for at in starts}
    # A long line may have been found across a gutter, which is wider than its spaces.
    widest = 1.3 * float(np.median(list(gaps.values()))) if len(gaps) > 7 else 1
    for first, last in itertools.pairwise([0, *starts, len(letters)]):
        left, right = max(0, line.places[first] - pitch / 2), min(1, line.places[last - 1] + pitch / 2)
        x, y = (start + (end - start) * (left + right) / 2).tolist()
        sizes = (right - left) * length, _FONT * height
        follows = first > 0 and gaps[first] <= widest
        yield Printed(letters[first:last], x, y, *sizes, angle, follows, min(sureness[first:last]))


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
