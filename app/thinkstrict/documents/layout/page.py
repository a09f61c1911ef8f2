"""Sets a page's words level and upright, has them laid out, and keeps each one's place in the text."""

import cmath
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import regex

from thinkstrict.documents.document import Box, Word, Words
from thinkstrict.documents.layout import direction
from thinkstrict.documents.layout.blocks import blocks
from thinkstrict.documents.layout.cells import Level, cells_of
from thinkstrict.documents.layout.rows import with_whole_rows
from thinkstrict.documents.layout.tables import written

_SAME_WAY = math.radians(20)
_RULE = regex.compile(r"([-._=…·])\1{3,}|^(\*)\2{3,}$")  # leaders and lines to sign on, which cost tokens


class Printed(NamedTuple):
    """A word on a page. Lengths are in any one unit, from the page's top left corner."""

    text: str
    x: float  # of its middle
    y: float
    length: float
    size: float  # of its font
    angle: float = 0.0  # clockwise from level, in radians
    follows: bool = False  # whether a typed space parts it from the word before it in the list
    sureness: float | None = None  # OCR's. Without one, the words are listed in the order in which they were drawn

    def is_in(self, box: Box) -> bool:
        left, top, right, bottom = box
        return left <= self.x <= right and top <= self.y <= bottom

    def bounds(self) -> Box:
        along, across = abs(math.cos(self.angle)), abs(math.sin(self.angle))
        width, height = self.length * along + self.size * across, self.length * across + self.size * along
        return self.x - width / 2, self.y - height / 2, self.x + width / 2, self.y + height / 2


class Layout(NamedTuple):
    text: str
    words: Words
    turn: int  # the quarter turns, anticlockwise, that set the page upright. The boxes are on the page so turned


def lay_out(printed: list[Printed], size: tuple[float, float] | None) -> Layout:
    """Without the page's `size`, the words get no boxes."""
    groups = list(_by_angle(printed))
    turn = round(groups[0][0] / (math.pi / 2)) % 4 if groups else 0
    parts: list[str] = []
    words: list[Word] = []
    length = 0
    for part in _parts(printed, groups):
        if isinstance(part, Level):
            word = printed[part.order]
            box = size and _box(word, size, turn)
            words.append(Word(length, length + len(part.text), box, 1.0 if word.sureness is None else word.sureness))
        parts.append(part.text if isinstance(part, Level) else part)
        length += len(parts[-1])
    return Layout("".join(parts).rstrip(), Words.of(words), turn)


def _by_angle(printed: list[Printed]) -> Iterator[tuple[float, list[int]]]:
    """The words that run one way, with their angle. The most come first, and a stamp or a margin's text after them."""
    rest = list(range(len(printed)))
    while rest:
        weights: Counter[float] = Counter()
        for index in rest:
            weights[round(printed[index].angle % math.tau, 1)] += len(printed[index].text)
        rough = max(weights, key=weights.__getitem__)
        offs = {index: math.remainder(printed[index].angle - rough, math.tau) for index in rest}
        group = [index for index in rest if abs(offs[index]) < _SAME_WAY]
        letters = sorted(offs[index] for index in group for _ in printed[index].text)
        yield rough + letters[len(letters) // 2], group
        rest = [index for index in rest if abs(offs[index]) >= _SAME_WAY]


def _parts(printed: list[Printed], groups: list[tuple[float, list[int]]]) -> Iterator[Level | str]:
    for angle, group in groups:
        middle = sum(complex(printed[index].x, printed[index].y) for index in group) / len(group)
        # A page that is read from the right is mirrored, so that all else can read from the left.
        way = -1 if direction.is_from_right("".join(printed[index].text for index in group)) else 1
        level = []
        for index in group:
            text, x, y, length, size, own, follows, sureness = printed[index]
            place = complex(x, y) - middle
            # Each line is followed at its own angle, since in a photo they fan out.
            along, down = way * (place / cmath.rect(1, angle)).real, (place / cmath.rect(1, own)).imag
            text = _RULE.sub(lambda found: found[0][:3], text)
            sides = along - length / 2, along + length / 2
            level.append(Level(text, *sides, down, size, index, follows, sureness is None, way < 0))
        for lines in blocks(with_whole_rows(cells_of(level))):
            yield from written(lines)
            yield "\n\n"


def _box(word: Printed, size: tuple[float, float], turn: int) -> Box:
    left, top, right, bottom = (
        min(max(side / whole, 0.0), 1.0) for side, whole in zip(word.bounds(), size * 2, strict=True)
    )
    for _ in range(turn):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return left, top, right, bottom
