"""Parses GBNF's string literals and character classes. A `Misspelling` gives the offset of a mistake in one."""

import re

from grammars.chars import DIGIT, LAST, WORD, Chars, all_but, encodable, merged

_UNIT = re.compile(
    r"\\u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
    r"|\\(?P<hex>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|\\(?P<escape>.)|.",
    re.DOTALL,
)
_CONTROLS = {"n": 10, "r": 13, "t": 9, "a": 7, "b": 8, "f": 12, "v": 11, "e": 27, "0": 0}
_SHORTHANDS: dict[str, Chars] = {"d": DIGIT, "w": WORD, "s": ((9, 13), (32, 32))}


class Misspelling(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        self.offset = offset
        self.cause = cause


def read_literal(quoted: str) -> list[int]:
    if "\\" not in quoted:
        return list(map(ord, quoted[1:-1]))
    return [_code(unit) for unit in _UNIT.finditer(quoted, 1, len(quoted) - 1)]


def read_class(bracketed: str) -> Chars:
    """The characters of a class. `[^…]` is made positive, since llama.cpp misjudges partial UTF-8 against it."""
    negated = bracketed.startswith("[^")
    units = list(_UNIT.finditer(bracketed, 1 + negated, len(bracketed) - 1))
    if not units:
        raise Misspelling(0, "this class is empty; write `.` for any character, or `\\]` for a bracket")
    ranges: list[tuple[int, int]] = []
    index = 0
    while index < len(units):
        unit = units[index]
        if shorthand := _SHORTHANDS.get((unit["escape"] or "").lower()):
            ranges += shorthand if unit["escape"].islower() else all_but(shorthand)
        elif index + 2 < len(units) and units[index + 1][0] == "-":
            index += 2
            low, high = _code(unit), _code(units[index])
            if high < low:
                first, last = unit[0], units[index][0]
                raise Misspelling(unit.start(), f"the range {first}-{last} runs backwards; write {last}-{first}")
            ranges.append((low, high))
        else:
            ranges.append((_code(unit), _code(unit)))
        index += 1
    return all_but(merged(ranges)) if negated else encodable(ranges)


def _code(unit: re.Match[str]) -> int:
    if unit["high"]:
        return 0x10000 + (int(unit["high"], 16) - 0xD800 << 10) + int(unit["low"], 16) - 0xDC00
    if unit["hex"]:
        if (code := int(unit["hex"][1:], 16)) > LAST:
            raise Misspelling(unit.start(), f"{unit[0]} is past the last character, \\U0010ffff")
        return code
    escape = unit["escape"]
    if escape in _CONTROLS:
        return _CONTROLS[escape]
    if escape and escape.isalnum():
        advice = "write a character as \\xHH, \\uHHHH or \\UHHHHHHHH, and a backslash as \\\\"
        raise Misspelling(unit.start(), f"{unit[0]} is not an escape here; {advice}")
    return ord(unit[0][-1])
