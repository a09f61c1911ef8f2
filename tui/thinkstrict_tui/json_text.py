"""Lays out JSON that may stop anywhere, and finds the line that a pointer leads to."""

from collections.abc import Iterator

from grammars.cursor import Lexeme, lexemes


def indented(source: str) -> Iterator[tuple[str, Lexeme]]:
    """Each lexeme, after the whitespace that goes before it."""
    previous = None
    for lexeme in lexemes(source.encode(errors="replace")):
        if previous == "comma" or (previous == "open") != (lexeme.role == "close"):
            yield "\n" + "  " * lexeme.depth, lexeme
        else:
            yield " " * (previous == "colon"), lexeme
        previous = lexeme.role


def line_of(source: str, pointer: str) -> int | None:
    data = source.encode(errors="replace")
    offset = next((each.start for each in lexemes(data) if each.pointer == pointer and each.role != "comma"), None)
    return None if offset is None else data.count(b"\n", 0, offset) + 1
