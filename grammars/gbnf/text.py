"""Writes the smallest pieces of GBNF: literals, character classes and repeats of any size."""

import re
from collections.abc import Callable, Iterable

from grammars.chars import encodable

Define = Callable[[str], str]

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ONE_SYMBOL = re.compile(r'[A-Za-z0-9-]+|\[(?:[^\]\\]|\\.)+\]|"(?:[^"\\]|\\.)"')

_NATIVE = 2000  # llama.cpp reads a higher upper bound as none, and refuses a higher lower bound
_INLINE = 16  # a longer repeat gets a rule, since llama.cpp limits the rules made inside a repeated group
_BLOCK = 1000
_BEYOND_ANY_TEXT = 10**15


def literal(text: str) -> str:
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(_ESCAPES.get(char) or _spelled(char) for char in text) + '"'


def char_class(ranges: Iterable[tuple[int, int]]) -> str:
    """A positive class of these inclusive ranges of code points, without the surrogates, which UTF-8 can't hold."""
    parts = [
        _member(low) + ("" if high == low else _member(high) if high == low + 1 else "-" + _member(high))
        for low, high in encodable(ranges)
    ]
    if not parts:
        raise ValueError("GBNF has no class without characters")
    return "[" + "".join(parts) + "]"


def repeat(item: str, low: int, high: int | None, define: Define) -> str:
    """A sequence that matches `item` from `low` to `high` times. `item` must not match the empty text.

    `define(body)` adds a rule and returns its name. Large counts are written in base 1,000, so the matcher keeps
    one parse alive for each digit.
    """
    if low < 0 or (high is not None and high < low):
        raise ValueError(f"nothing repeats from {low} to {high} times")
    if high == 0:
        return '""'
    # No text is 10**15 characters long, so a larger bound can be clamped or dropped.
    low = min(low, _BEYOND_ANY_TEXT)
    high = None if high is None or high >= _BEYOND_ANY_TEXT else high
    if not _ONE_SYMBOL.fullmatch(item):
        item = define(item)
    largest = low if high is None else high
    if largest <= _NATIVE:
        text = _native(item, low, high)
        return text if largest <= _INLINE else define(text)

    blocks = [item]  # blocks[k] is exactly 1,000**k items
    while _BLOCK ** len(blocks) <= largest:
        blocks.append(define(_native(blocks[-1], _BLOCK, _BLOCK)))
    fixed = [_native(block, digit, digit) for block, digit in zip(blocks, _digits(low), strict=False)]
    rest = item + "*" if high is None else _at_most(high - low, blocks, define)
    return define(_joined(*fixed, rest))


def _at_most(count: int, blocks: list[str], define: Define) -> str:
    """Matches 0 to `count` items, built from the lowest base-1,000 digit up.

    For example, 0 to 2,500 is either 2 blocks and then 0 to 500 items, or 0 to 1 blocks and then 0 to 999 items.
    """
    digits = _digits(count)
    within = _native(blocks[0], 0, digits[0])
    remainder = ""
    for place in range(1, len(digits)):
        remainder = define(_joined(_native(blocks[place - 1], 0, _BLOCK - 1), remainder))
        if digit := digits[place]:
            full = _joined(_native(blocks[place], digit, digit), within)
            within = define(f"{full} | {_joined(_native(blocks[place], 0, digit - 1), remainder)}")
    return within


def _digits(count: int) -> list[int]:
    return [count] if count < _BLOCK else [count % _BLOCK, *_digits(count // _BLOCK)]


def _native(item: str, low: int, high: int | None) -> str:
    if high == 0:
        return ""
    short = {(1, 1): "", (0, 1): "?", (0, None): "*", (1, None): "+"}
    return item + short.get((low, high), f"{{{low}}}" if low == high else f"{{{low},{high or ''}}}")


def _joined(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def _member(code: int) -> str:
    char = chr(code)
    return f"\\x{code:02x}" if char in '[]^-\\"#' else _ESCAPES.get(char) or _spelled(char, plain=code < 0x7F)


def _spelled(char: str, plain: bool = True) -> str:
    code = ord(char)
    if plain and char.isprintable():
        return char
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
