"""A text reduced to what it says: its letters and digits, and the marks that change their meaning.

So `Café  Rouge.` and `cafe rouge` have one gist, but `1.5` and `15`, `-5` and `5`, or `A-` and `A+` have two.
"""

import functools

import regex

from thinkstrict.trust.folding import plain

#: A mark that belongs to the word before it, as in A-, BBB+, C++ and C#. The hyphen of a broken word does not.
GRADE = r"(?<=\pL)[+#]+(?!\w)|(?<=\b(?:\pL|ab|a{2,3}|b{2,3}|c{2,3}))-(?![\w-]|\r?\n\pL)"
_LEAST_CODE = 7  # digits. A phone or account number has so many, and means the same however they are grouped
_PARTS = regex.compile(
    rf"""(?P<number>(?:(?<![\w).-])-\p{{Sc}}?)? (?:(?<![\w.])\.)? \d+ (?:[^\w\0%\p{{Sc}}]{{1,4}}\d+)*)
    | (?P<currency>\p{{Sc}})
    | [\pL\pM\pN]+ | {GRADE} | (?<=\d\ ?)[%‰] | [<>≤≥±~]=?(?=\ ?[-.]?\d) | (?<=\d)[+-](?![\w-]|\ ?\d) | ^-$""",
    regex.VERBOSE,
)
_DECIMALS = regex.compile(r"\d+(?:[.,']\d+)+")
_THOUSANDS = regex.compile(r"(?<=(?<![\d.,'])[1-9]\d{0,2}(?:[.,']\d{2,3})*)[.,'](?=\d{3}(?!\d))")
_NUMERALS = regex.compile(r"-?[.,]?\d+(?:[^\w\s]\d+)*")


@functools.lru_cache(maxsize=4096)
def gist(text: str) -> str:
    """A currency's symbol goes last, since it may be on either side of its amount."""
    parts, currencies = [], []
    for found in _PARTS.finditer(plain(text).strip()):
        currencies += regex.findall(r"\p{Sc}", found[0]) if found["number"] or found["currency"] else []
        if found["number"]:
            parts.append(_number(found[0]))
        elif not found["currency"]:
            parts.append(found[0])
    return "".join(parts + currencies)


def may_respell(value: str, passage: str) -> bool:
    """Whether the passage can take the value's place, and be read the same by any person or program.

    `1.500` is evidence for `1500`, but a program would read it as 1.5. So each number must be written alike in both.
    """
    return gist(value) == gist(passage) and _NUMERALS.findall(plain(value)) == _NUMERALS.findall(plain(passage))


def _number(text: str) -> str:
    """Digits with the marks between them, such as `1.237,60`, `555 0142` or `1-2`."""
    text = _DECIMALS.sub(lambda found: _with_one_point(found[0]), regex.sub(r"\p{Sc}", "", text))
    is_code = sum(map(str.isdigit, text)) >= _LEAST_CODE

    def between(found: "regex.Match[str]") -> str:
        if found[0] in (".", ":", "^"):
            return found[0]
        if is_code:
            return ""
        return regex.sub(r"[\s.,;()]", "", found[0]) or " "

    return regex.sub(r"(?<=\d)\D+", between, text)


def _with_one_point(numeral: str) -> str:
    """With no thousands separators. If several marks are left, as in a date or a list, none is a decimal point."""
    groups = regex.split(r"\D", _THOUSANDS.sub("", numeral))
    return ("." if len(groups) == 2 else " ").join(groups)
