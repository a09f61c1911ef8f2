"""Tells one value in two spellings from two values, as `"19.90"` and `19.9` from `19.90` and `19`."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from grammars.cursor import string_value

_NUMBER = re.compile(r"[$€£¥+]?\s*(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)")
_WORD = re.compile(r"-?\d+(?:\.\d+)?|[^\W\d_]+")
_DECORATION = "*`'. "


def plain(text: bytes) -> str:
    """A JSON string's value, or any other text as it stands."""
    return string_value(text) if text.startswith(b'"') else text.decode(errors="ignore")


def is_same(wanted: str, written: str, *, is_whole: bool) -> bool:
    """Case, punctuation and the way a number is written don't count. `wanted` may be only the start of a value."""
    if (number := _number(wanted)) is not None and (other := _number(written)) is not None:
        return number == other
    first, second = (
        "null" if each == "None" else "".join(filter(str.isalnum, each.casefold())) for each in (wanted, written)
    )
    if not first and not second:
        return wanted.strip() == written.strip()
    return first == second if is_whole else second.startswith(first)


def mentions(wanted: str, written: str) -> bool:
    """Whether a sentence has the answer in it, as "Yes, it floats." has `yes`."""
    sentence, answer = (" ".join(_WORD.findall(each.casefold())) for each in (wanted, written))
    return bool(answer) and f" {answer} " in f" {sentence} "


def respellings(wanted: bytes, *, as_json: bool) -> Iterator[bytes]:
    """Other ways to write what the model wanted, the nearest first."""
    text = plain(wanted)
    bare = text.strip(_DECORATION)
    forms = [text, bare]
    if (number := _number(bare)) is not None:
        forms += [f"{number:f}", f"{number.normalize():f}"]
    forms += [case(bare) for case in (str.lower, str.upper, str.capitalize, str.title)]
    is_null = bare.casefold() in ("null", "none") and not wanted.startswith(b'"')
    for form in dict.fromkeys(["null"] if is_null and as_json else filter(None, forms)):
        if not as_json or form in ("true", "false", "null") or _number(form) is not None:
            yield form.encode(errors="replace")
        if as_json and not is_null:
            yield json.dumps(form, ensure_ascii=False).encode(errors="replace")


def _number(text: str) -> Decimal | None:
    found = _NUMBER.fullmatch(text.strip())
    return Decimal(found[1].replace(",", "")) if found else None
