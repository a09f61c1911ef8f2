"""DFAs for numbers in plain decimal notation: those in a range, and the multiples of a step."""

import functools
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from grammars.automata.automaton import Automaton, TooLargeError, explore
from grammars.chars import Chars, chars_of

#: Digits on either side of the point: enough for any 64-bit integer and for any double as Python prints it.
DIGITS = 20

_MAX_MODULUS = 4000
_DIGIT_CHARS = [(digit, chars_of(digit)) for digit in "0123456789"]


class Bound(NamedTuple):
    value: Fraction
    exclusive: bool = False


def digits_of(value: Fraction) -> tuple[str, str]:
    """The digits of a terminating decimal's magnitude, before and after the point."""
    places = 0
    while 10**places % value.denominator:
        places += 1
    text = str(abs(value.numerator) * 10**places // value.denominator).rjust(places + 1, "0")
    return text[: len(text) - places], text[len(text) - places :]


class _State(NamedTuple):
    """The number read so far. For each bound, `orders` says if its digits are lower (-1), equal (0) or higher (1)."""

    negative: bool
    in_fraction: bool
    digits: int
    zero: bool
    orders: tuple[int, ...]


def _order(first: int, second: int) -> int:
    return (first > second) - (first < second)


@functools.cache
def _after_a_digit(
    zero: bool, orders: tuple[int, ...], theirs: tuple[str, ...]
) -> list[tuple[Chars, bool, tuple[int, ...]]]:
    """Groups 0-9 by the `zero` and `orders` that they lead to. `theirs` is each bound's digit at this position."""
    groups: dict[tuple[bool, tuple[int, ...]], str] = {}
    for digit in "0123456789":
        after = [order or _order(int(digit), int(other)) for order, other in zip(orders, theirs, strict=True)]
        key = (zero and digit == "0", tuple(after))
        groups[key] = groups.get(key, "") + digit
    return [(chars_of(group), *key) for key, group in groups.items()]


@functools.lru_cache(maxsize=128)
def in_range(low: Bound | None, high: Bound | None, fraction_digits: int) -> Automaton:
    """Numbers between the bounds, with no exponent, no minus zero and a bounded count of digits."""
    bounds = [(bound, side) for bound, side in ((low, 1), (high, -1)) if bound]
    digits = [digits_of(bound.value) for bound, _ in bounds]
    # A minimum of 1e50 needs enough digits to reach it. A distant limit, such as a maximum of 1e308, does not.
    needed = [len(whole) for (bound, side), (whole, _) in zip(bounds, digits, strict=True) if bound.value * side > 0]
    reach = [len(whole) for whole, _ in digits if len(whole) <= 2 * DIGITS]
    whole_digits = max([DIGITS, *reach, *(count + 1 for count in needed)])
    if low and high:
        whole_digits = min(whole_digits, max(len(whole) for whole, _ in digits))

    def whole_orders(now: _State) -> tuple[int, ...]:
        return tuple(
            _order(now.digits, len(whole)) or order for order, (whole, _) in zip(now.orders, digits, strict=True)
        )

    def step(now: _State) -> Iterator[tuple[Chars, _State]]:
        if not now.in_fraction and not now.digits and not now.negative and (low is None or low.value < 0):
            yield chars_of("-"), now._replace(negative=True)
        if not now.in_fraction and now.digits and fraction_digits:
            yield chars_of("."), _State(now.negative, True, 0, now.zero, whole_orders(now))
        if now.digits == (fraction_digits if now.in_fraction else 1 if now.zero else whole_digits):
            return
        theirs = [parts[now.in_fraction][now.digits : now.digits + 1] or "0" for parts in digits]
        for chars, zero, orders in _after_a_digit(now.zero, now.orders, tuple(theirs)):
            yield chars, _State(now.negative, now.in_fraction, now.digits + 1, zero, orders)

    def accepts(now: _State) -> bool:
        if not now.digits or (now.negative and now.zero):
            return False
        sign = -1 if now.negative else 1
        orders, read = (now.orders, now.digits) if now.in_fraction else (whole_orders(now), 0)
        for (bound, side), order, (_, fraction) in zip(bounds, orders, digits, strict=True):
            magnitude = 1 if bound.value.numerator * sign < 0 else order or -(len(fraction) > read)
            if magnitude * sign * side < bound.exclusive:
                return False
        return True

    return explore(_State(False, False, 0, True, (0,) * len(bounds)), step, accepts)


@functools.lru_cache(maxsize=64)
def multiples_of(unit: Fraction) -> Automaton:
    """Accepts a decimal number if it is a multiple of `unit`. It may accept malformed numbers too."""
    whole, fraction = digits_of(unit)
    modulus, places = int(whole + fraction), len(fraction)
    if modulus * (places + 1) > _MAX_MODULUS:
        raise TooLargeError

    # A state is the remainder so far, and how many digits have followed the point (-1 before it).
    def step(state: tuple[int, int]) -> Iterator[tuple[Chars, tuple[int, int]]]:
        remainder, read = state
        if read == places:
            yield chars_of("0"), state
            return
        if read < 0:
            yield chars_of("-"), state
            yield chars_of("."), (remainder, 0)
        for digit, chars in _DIGIT_CHARS:
            yield chars, ((remainder * 10 + int(digit)) % modulus, read + (read >= 0))

    return explore((0, -1), step, lambda state: state[0] * 10 ** (places - max(state[1], 0)) % modulus == 0)
