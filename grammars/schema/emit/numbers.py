"""Writes JSON numbers, with a bounded count of digits."""

import functools
import math
from fractions import Fraction

from grammars.automata.automaton import Automaton, TooLargeError
from grammars.automata.decimals import DIGITS, Bound, digits_of, in_range, multiples_of
from grammars.automata.gbnf import automaton_rule, plainly
from grammars.automata.rulebook import Phrase, Rule, Rulebook
from grammars.grammar import Residual
from grammars.schema.budget import Languages
from grammars.schema.tree import Number

_WHOLE = f'"0" | [1-9] [0-9]{{0,{DIGITS - 1}}}'
_FRACTION = f'"." [0-9]{{1,{DIGITS}}}'
_EXPONENT = "[eE] [+-]? [0-9]{1,2}"
_MANTISSA = f"[1-9] ({_FRACTION})? [eE]"

# Python prints a float with an exponent when it is this small or this large. That notation is allowed if the range
# contains every such number of one sign.
_SCIENTIFIC = (
    (f'{_MANTISSA} "-" ("0"? [5-9] | [1-9] [0-9])', Fraction(1, 10**99), Fraction(1, 10**4)),
    (f'{_MANTISSA} "+"? ("1" [6-9] | [2-9] [0-9])', Fraction(10**16), Fraction(10**100)),
)


def only_value(shape: Number) -> Fraction | None:
    return shape.low.value if shape.low and shape.low == shape.high and not shape.low.exclusive else None


def spellings(value: Fraction, integer: bool) -> list[str]:
    """The value in plain decimals, and also as Python prints the same float: `100` and `100.0`."""
    whole, fraction = digits_of(value)
    plain = "-" * (value < 0) + whole + f".{fraction}" * bool(fraction)
    as_float = repr(float(plain))
    return [plain, as_float] if not integer and as_float[-1] != "f" and Fraction(as_float) == value else [plain]


class Numbers:
    def __init__(self, book: Rulebook, languages: Languages) -> None:
        self._book = book
        self._languages = languages
        self._rules: dict[object, Rule] = {}

    def value(self, shape: Number, hint: str) -> Rule:
        key = (shape.low, shape.high, shape.unit, shape.avoided, shape.integer)
        if key not in self._rules:
            self._rules[key] = self._rule(shape, hint)
        return self._rules[key]

    def _rule(self, shape: Number, hint: str) -> Rule:
        unit = None if shape.integer and shape.unit == 1 else shape.unit
        if not (shape.low or shape.high or unit or shape.avoided):
            if shape.integer:
                return self._book.add("integer", (Phrase(f'"0" | "-"? [1-9] [0-9]{{0,{DIGITS - 1}}}'),))
            return self._book.add("number", (Phrase(f'"-"? ({_WHOLE}) ({_FRACTION})? ({_EXPONENT})?'),))
        if not self._languages.can_afford((shape.low, shape.high)):
            rule = self._book.add(hint, (self.value(Number(integer=shape.integer), hint),))
            rule.residual = shape.origin
            return rule
        language = self._range(shape)
        residual: frozenset[Residual] = frozenset()
        for step in ([unit] if unit else []) + sorted(shape.avoided):
            try:
                language = self._multiples(language, step, wanted=step == unit)
            except TooLargeError:
                residual = frozenset(each for each in shape.origin if not each.keyword.endswith("imum"))
        rule = automaton_rule(self._book, hint, language, plainly)
        rule.residual = residual
        if not (shape.integer or unit or shape.avoided):
            rule.options += [(Phrase(option),) for option in _scientific(shape)]
        return rule

    def _range(self, shape: Number) -> Automaton:
        low, high = (_inward(shape.low, math.inf), _inward(shape.high, -math.inf))
        if low and high and low.value > high.value:
            low, high = shape.low, shape.high
        values = [shape.unit or Fraction(0), *(bound.value for bound in (low, high) if bound)]
        places = 0 if shape.integer else max(DIGITS, *(len(digits_of(value)[1]) + 1 for value in values))
        if shape.unit and not shape.integer:
            places = max(len(digits_of(shape.unit)[1]), 2)  # past the unit's last place only zeros could follow
        language = in_range(low, high, places)
        self._languages.charge((shape.low, shape.high), 2 * language.cost)
        return language

    def _multiples(self, language: Automaton, unit: Fraction, *, wanted: bool) -> Automaton:
        if not self._languages.can_afford(unit):
            raise TooLargeError
        multiples = multiples_of(unit)
        self._languages.charge(unit, multiples.cost)
        return self._languages.both(language, multiples if wanted else self._languages.outside(multiples))


@functools.lru_cache(maxsize=64)
def _inward(bound: Bound | None, direction: float) -> Bound | None:
    """Moves an exclusive bound to the next double inside it, since a parser reads 0.99999999999999999999 as 1.0."""
    if bound is None or not bound.exclusive or not 1e-3 <= abs(bound.value) <= 1e15:
        return bound
    return Bound(Fraction(repr(math.nextafter(float(bound.value), direction))))


def _scientific(shape: Number) -> list[str]:
    options = []
    for text, least, most in _SCIENTIFIC:
        for sign, low, high in (("", least, most), ('"-" ', -most, -least)):
            if (not shape.low or shape.low.value < low) and (not shape.high or high < shape.high.value):
                options.append(sign + text)
    return options
