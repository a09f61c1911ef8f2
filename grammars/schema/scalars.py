"""Intersection and difference of numbers, strings and constants. A result is a list, empty if no value is left."""

import math
from dataclasses import replace
from fractions import Fraction

from grammars.automata.automaton import ANY_TEXT, TooLargeError
from grammars.automata.decimals import Bound
from grammars.grammar import Residual
from grammars.schema.budget import Languages
from grammars.schema.tree import Constants, Number, String


def lower(first: int | None, second: int | None) -> int | None:
    """The tighter of two upper limits, where None is no limit."""
    return second if first is None else first if second is None else min(first, second)


def counts_outside(low: int, high: int | None) -> list[tuple[int, int | None]]:
    under: list[tuple[int, int | None]] = [(0, low - 1)] if low else []
    return under if high is None else [*under, (high + 1, None)]


def meet_constants(first: Constants, second: Constants) -> list[Constants]:
    texts = first.texts & second.texts
    return [Constants(texts, residual=first.residual | second.residual)] if texts else []


def constants_without(first: Constants, second: Constants) -> list[Constants]:
    return [replace(first, texts=texts)] if (texts := first.texts - second.texts) else []


def meet_numbers(first: Number, second: Number) -> list[Number]:
    low = max(filter(None, (first.low, second.low)), default=None)
    high = min(filter(None, (first.high, second.high)), key=lambda end: (end.value, not end.exclusive), default=None)
    unit = first.unit or second.unit
    if first.unit and second.unit:
        numerator = math.lcm(first.unit.numerator, second.unit.numerator)
        unit = Fraction(numerator, math.gcd(first.unit.denominator, second.unit.denominator))
    if unit and low:
        low = Bound((low.value // unit + 1 if low.exclusive else math.ceil(low.value / unit)) * unit)
    if unit and high:
        high = Bound((math.ceil(high.value / unit) - 1 if high.exclusive else high.value // unit) * unit)
    avoided = first.avoided | second.avoided
    if low and high and low.value >= high.value:
        if low.value > high.value or low.exclusive or high.exclusive or any(low.value % each == 0 for each in avoided):
            return []
        unit, avoided = None, frozenset()
    if unit and any(unit % each == 0 for each in avoided):
        return []
    integer, residual = first.integer or second.integer, first.residual | second.residual
    return [Number(low, high, unit, avoided, integer, first.origin | second.origin, residual=residual)]


def numbers_without(first: Number, second: Number, origin: Residual) -> list[Number]:
    outside = [Number(high=Bound(second.low.value, not second.low.exclusive))] if second.low else []
    if second.high:
        outside.append(Number(low=Bound(second.high.value, not second.high.exclusive)))
    within = Number(second.low, second.high)
    if second.unit:
        outside.append(replace(within, avoided=frozenset({second.unit})))
    outside += [replace(within, unit=unit) for unit in sorted(second.avoided)]
    return [met for other in outside for met in meet_numbers(first, replace(other, origin=frozenset({origin})))]


def _admits(shape: String, word: str) -> bool:
    if shape.words is not None:
        return word in shape.words
    fits = shape.low <= len(word) and (shape.high is None or len(word) <= shape.high)
    return fits and (shape.language is ANY_TEXT or shape.language.accepts(word))


def meet_strings(first: String, second: String, languages: Languages) -> list[String]:
    residual = first.residual | second.residual
    for listed, other in ((first, second), (second, first)):
        if listed.words is not None:
            words = frozenset([word for word in listed.words if _admits(other, word)])
            return [String(words, residual=residual)] if words else []
    try:
        language = languages.both(first.language, second.language)
    except TooLargeError:
        language, residual = first.language, residual | second.origin
    low, high = max(first.low, second.low), lower(first.high, second.high)
    shortest, longest = language.lengths
    most = lower(high, longest)
    if language.is_empty or (most is not None and max(low, shortest) > most):
        return []
    return [String(None, language, low, high, first.origin | second.origin, residual=residual)]


def strings_without(first: String, second: String, origin: Residual, languages: Languages) -> list[String]:
    """Raises TooLargeError where the complement costs too much."""
    if first.words is not None:
        words = frozenset([word for word in first.words if not _admits(second, word)])
        return [replace(first, words=words)] if words else []
    language = second.language if second.words is None else languages.of_words(second.words)
    origins = frozenset({origin})
    outside = [String(low=low, high=high, origin=origins) for low, high in counts_outside(second.low, second.high)]
    outside.append(String(language=languages.outside(language), origin=origins))
    return [met for other in outside for met in meet_strings(first, other, languages)]
