"""Tells one value in two spellings from two values, as `"19.90"` and `19.9` from `19.90` and `19`."""

import datetime
import json
import re
from collections.abc import Iterator
from decimal import Decimal

import regex

from grammars.cursor import lexemes, string_value
from thinkstrict.trust.folding import plain
from thinkstrict.trust.gist import GRADE, gist
from thinkstrict.trust.numerals import readings
from thinkstrict.trust.values import number_in

_AMOUNT = regex.compile(
    r"(?P<sign>[-+]?)\s*\p{Sc}?\s*(?P<inner>-?)(?P<digits>\.?\d[\d.,' ]*?)\.?\s*(?P<unit>\p{Sc}|%|\pL[^\d+*=]*)?"
)
#: Words after a number that make it another number.
_SCALES = re.compile(
    r"(?:k|m|mn|mio|mrd|bn?|dozen|hundred|thousand|lakh|crore|[mb]ill[a-z]*|trillion)s?\b|[万千百亿億]"
)
_WORD = regex.compile(rf"(?<![\w.])-?\.?\d+(?:[.,]\d+)*|\d+|[\pL\pM']+(?:{GRADE})?")
_NEGATION = re.compile(r"not?|non|never|neither|nor|cannot|without|\w+n't|nicht|kein\w*|pas|nao|niet|nie|inte|ikke|не")
_YEAR_LAST = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d)")
_DECORATION = "*`' "
_LEAD_IN = re.compile(rb"(?:\s*(?:```[\w-]*|[^\n]*:)[ \t]*\n)*\s*")
_FENCE_OR_LEAD_IN = re.compile(rb"`{1,3}[\w-]*|.*:")


def text_of(value: bytes) -> str:
    """A JSON string's value, or any other text as it stands."""
    return string_value(value) if value.startswith(b'"') else value.decode(errors="ignore")


def is_same(wanted: bytes, written: bytes, *, is_whole: bool) -> bool:
    """Case, spacing and the way a number is written don't count. `wanted` may be only the start of a value."""
    first, second = text_of(wanted), text_of(written)
    if (number := _amount(wanted)) is not None and (other := number_in(second)) is not None:
        return number == other
    if second in dates_in(first):
        return True
    first_gist, second_gist = ("null" if each == "None" else gist(each) for each in (first, second))
    if not first_gist and not second_gist:
        return first.strip() == second.strip()
    return first_gist == second_gist if is_whole else may_become(first, second)


def dates_in(text: str) -> list[str]:
    """What a date in digits may mean, such as `06.12.2018`, as ISO 8601 writes it."""
    if not (found := _YEAR_LAST.fullmatch(text)):
        return []
    one, other = map(int, found.group(1, 3))
    year = int(found[4]) if len(found[4]) == 4 else datetime.datetime.strptime(found[4], "%y").year
    return [f"{year:04}-{month:02}-{day:02}" for day, month in ((one, other), (other, one)) if month <= 12]


def may_become(begun: str, whole: str) -> bool:
    """Whether a text that starts like this can go on to say the same as `whole`."""
    return gist(whole).startswith(gist(begun)) or plain(whole).startswith(plain(begun))


def mentions(wanted: str, written: str) -> bool:
    """Whether a sentence gives the answer, as "Yes, it floats." gives `yes`. "Not urgent" does not give `urgent`."""
    sentence, answer = (" ".join(_WORD.findall(plain(each))) for each in (wanted, written))
    before, found, after = f" {sentence} ".partition(f" {answer} ")
    if not answer or not found:
        return False
    stands_alone = not before and re.match(rf"\W*{re.escape(plain(written))}\W*[,.;]", plain(wanted))
    is_sum = re.search(rf"{re.escape(answer)}\s*[-+*/x×]\s*\d", wanted)
    if answer[-1].isdigit() and (is_sum or _SCALES.match(after)):
        return False
    return bool(stands_alone or not any(map(_NEGATION.fullmatch, f"{before} {after}".split())))


def unwrapped(text: bytes) -> tuple[bytes | None, bool]:
    """The value in the start of a reply, without a lead-in, a code fence or a wrapping object, and whether it is whole.

    It is None if the reply has shown no single value yet.
    """
    lead_in = _LEAD_IN.match(text)
    rest = text[lead_in.end() if lead_in else 0 :]
    if rest.startswith((b"{", b"[")):
        parts = list(lexemes(rest + b"\n\0"))
        has_ended = any(each.role == "close" and not each.depth for each in parts)
        values = [each.text for each in parts if each.role in ("string", "scalar") and b"\0" not in each.text]
        return (values[0] if len(values) == 1 else None), has_ended or len(values) > 1
    line, ended, _ = rest.partition(b"\n")
    return (None if _FENCE_OR_LEAD_IN.fullmatch(line) else line.strip()), bool(ended)


def respellings(wanted: bytes, *, as_json: bool) -> Iterator[bytes]:
    """Other ways to write what the model wanted, the nearest first. Each means the same."""
    text = text_of(wanted)
    bare = text.lstrip(_DECORATION).rstrip(_DECORATION + ".")
    forms = [text, bare]
    if (number := _amount(wanted if wanted.startswith(b'"') else bare.encode())) is not None:
        forms += [f"{number:f}", f"{number:f}".rstrip("0").rstrip(".") if number.as_tuple().exponent else ""]
    forms += [case(bare) for case in (str.lower, str.upper, str.capitalize, str.title)]
    is_null = bare.casefold() in ("null", "none") and not wanted.startswith(b'"')
    for form in dict.fromkeys(["null"] if is_null and as_json else filter(None, forms)):
        if not as_json or form in ("true", "false", "null") or re.fullmatch(r"-?\d+(\.\d+)?", form):
            yield form.encode(errors="replace")
        if as_json and not is_null:
            yield json.dumps(form, ensure_ascii=False).encode(errors="replace")


def _amount(value: bytes) -> Decimal | None:
    """The number in `-$1,237.60`, `"1,5"` or `12 apples`, but not in `130 + 20` or `2 million`."""
    found = _AMOUNT.fullmatch(plain(text_of(value)).strip())
    if not found or not (values := readings(found["digits"])):
        return None
    # A string with a unit may be meant as a text.
    if (unit := found["unit"]) and unit[0].isalpha() and (value.startswith(b'"') or _SCALES.match(unit)):
        return None
    return values[0].copy_negate() if "-" in found["sign"] + found["inner"] else values[0]
