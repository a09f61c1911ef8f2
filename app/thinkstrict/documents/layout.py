"""Writes a page's words as text, in the lines and the cells that a person sees."""

from typing import NamedTuple

from thinkstrict.documents.document import Box, Word


class Printed(NamedTuple):
    """A word on a page. Its sides are measured with the page turned so that the word is level, in any one unit."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    box: Box | None
    direction: int = 0  # in quarter turns, clockwise from level
    follows: bool = False  # whether the file has it one space after the word before
    sureness: float = 1.0


def lay_out(printed: list[Printed]) -> tuple[str, tuple[Word, ...]]:
    lines: list[list[Printed]] = []
    for word in sorted(printed, key=lambda each: (each.direction, each.top + each.bottom)):
        if lines and lines[-1][0].top < (word.top + word.bottom) / 2 < lines[-1][0].bottom:
            lines[-1].append(word)
        else:
            lines.append([word])
    text, words = "", []
    for line in lines:
        right = None
        for word in sorted(line, key=lambda each: each.left):
            text += "\n" if right is None else " | " if word.left - right > word.bottom - word.top else " "
            words.append(Word(len(text) - 1, len(text) - 1 + len(word.text), word.box, word.sureness))
            text += word.text
            right = word.right
    return text[1:], tuple(words)
