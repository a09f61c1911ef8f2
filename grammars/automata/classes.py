r"""The named character classes of a regular expression: `\d`, `\s`, `\w`, `\p{…}`, and case folding."""

import array
import functools

from grammars.chars import DIGIT, EVERY, WORD, Chars, all_but, both, chars_of, either, holds, merged

LINE_BREAK = chars_of("\n\r\u2028\u2029")
SPACE = merged([*LINE_BREAK, *chars_of("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff"), (0x2000, 0x200A)])

SHORTHANDS = {"d": DIGIT, "w": WORD, "s": SPACE, "D": all_but(DIGIT), "W": all_but(WORD), "S": all_but(SPACE)}


@functools.lru_cache(maxsize=256)
def unicode_property(name: str) -> Chars | None:
    """The characters that have this property, or None if there is no such property."""
    import regex  # only patterns with \p pay for the import

    if not regex.fullmatch(r"[\w =&-]+", name):
        return None
    try:
        run = regex.compile(rf"\p{{{name}}}+")
    except (regex.error, ArithmeticError):  # it reads a name such as "inf" as a number
        return None
    return both(EVERY, tuple((found.start(), found.end() - 1) for found in run.finditer(_every_code_point())))


@functools.cache
def _every_code_point() -> str:
    return array.array("I", range(0x110000)).tobytes().decode("utf-32", "surrogatepass")


@functools.lru_cache(maxsize=1024)
def in_either_case(chars: Chars) -> Chars:
    others = [(other, other) for code, other in _case_pairs() if holds(chars, code)]
    return either(chars, merged(others))


@functools.cache
def _case_pairs() -> list[tuple[int, int]]:
    last_cased = 0x1E943
    swapped = ((code, chr(code).swapcase()) for code in range(last_cased + 1))
    # Only pairs that swap case into each other, so that `k` does not also match the Kelvin sign.
    return [(code, ord(other)) for code, other in swapped if other != chr(code) and other.swapcase() == chr(code)]
