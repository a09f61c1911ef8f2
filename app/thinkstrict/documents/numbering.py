"""The numbers of a list's items and of a Word document's clauses, which neither kind of file stores."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_LEVELS = 9
_LAST_SPELLED = 3_999
_ROMAN = (("m", "", ""), ("c", "d", "m"), ("x", "l", "c"), ("i", "v", "x"))  # for each digit: one, five and ten
_ROMAN_DIGITS = ("", "0", "00", "000", "01", "1", "10", "100", "1000", "02")
_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


def numeral(number: int, style: str) -> str:
    """`style` is how the list writes 1, such as `a`, `I` or `01`."""
    if style not in ("a", "A", "i", "I") or not 0 < number <= _LAST_SPELLED:
        return f"{number:02}" if style == "01" else str(number)
    if style in "aA":
        rounds, letter = divmod(number - 1, 26)
        return chr(ord(style) + letter) * (rounds + 1)
    digits = zip(_ROMAN, f"{number:04}", strict=True)
    text = "".join(signs[int(each)] for signs, digit in digits for each in _ROMAN_DIGITS[int(digit)])
    return text.upper() if style == "I" else text


def setting(elements: Iterable[Any], path: str) -> str | None:
    """The value in the first of Word's elements that has this setting, such as `pPr/numPr/numId`."""
    for element in elements:
        if element is not None and (found := element.find(W + path.replace("/", f"/{W}"))) is not None:
            return str(found.get(f"{W}val", "1"))
    return None


class Numbering:
    """Counts a Word document's paragraphs, which must come in their order."""

    def __init__(self, part: Any) -> None:
        self._lists = {each.get(f"{W}numId"): each for each in part.iter(f"{W}num")}
        self._schemes = {each.get(f"{W}abstractNumId"): each for each in part.iter(f"{W}abstractNum")}
        self._linked = {setting([each], "styleLink"): each for each in self._schemes.values()}
        self._counts: dict[Any, dict[int, int]] = defaultdict(dict)  # the lists of one scheme count on together
        self._begun: set[tuple[Any, int]] = set()

    def label(self, sources: list[Any]) -> str:
        """What stands before a paragraph. `sources` are the paragraph and then its styles."""
        own = self._lists.get(setting(sources, "pPr/numPr/numId"))
        scheme = self._schemes.get(setting([own], "abstractNumId"))
        if own is None or scheme is None:
            return ""
        if link := setting([scheme], "numStyleLink"):
            scheme = self._linked.get(link, scheme)
        levels = {int(each.get(f"{W}ilvl", 0)): each for part in (scheme, own) for each in part.iter(f"{W}lvl")}
        styles = {each.get(f"{W}styleId") for each in sources[1:]}
        styled = next((depth for depth, each in levels.items() if setting([each], "pStyle") in styles), 0)
        if (depth := int(setting(sources, "pPr/numPr/ilvl") or styled)) not in levels:
            return ""
        counts = self._count(own, scheme, levels, depth)
        if setting([levels[depth]], "numFmt") == "bullet":
            return "  " * min(depth, _LEVELS) + "- "

        def number(place: re.Match[str]) -> str:
            level = levels.get(index := int(place[1]) - 1)
            form = "decimal" if setting([levels[depth]], "isLgl") == "1" else setting([level], "numFmt") or ""
            return "" if form == "none" else numeral(counts.get(index, _start(level)), _STYLES.get(form, "1"))

        text = re.sub(r"%(\d)", number, setting([levels[depth]], "lvlText") or "")
        return f"{text} " if text else ""

    def _count(self, own: Any, scheme: Any, levels: dict[int, Any], depth: int) -> dict[int, int]:
        counts = self._counts[scheme]
        restart = setting(own.findall(f"{W}lvlOverride[@{W}ilvl='{depth}']"), "startOverride")
        if restart and (own, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(restart or _start(levels[depth]))
        self._begun.add((own, depth))
        for other, level in levels.items():
            if other < depth:  # a level that was skipped counts as begun
                counts.setdefault(other, _start(level))
            elif other > depth and depth < int(setting([level], "lvlRestart") or other):
                counts.pop(other, None)
        return counts


def _start(level: Any) -> int:
    return int(setting([level], "start") or 0)
