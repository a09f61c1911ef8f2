"""Tells a number that was worked out from the sources from one that was made up."""

import itertools
from collections.abc import Iterator, Sequence, Set
from decimal import Decimal

from thinkstrict.trust.finding import Finder
from thinkstrict.trust.folding import plain
from thinkstrict.trust.numerals import numerals
from thinkstrict.trust.values import Value

# Among many numbers, some pair gives any result by chance, and a few are enough to give a small whole number.
_MANY, _FEW, _SMALL = 12, 4, 20
_RECALLED, _RECALLED_FOR_SMALL = 6, 2  # numbers of a thought, before the one that they may give
_MOST_IN_WORDS = 20
_LARGEST = 1e30


def worked_out(roots: list[Value], found: Set[Value], finder: Finder, thought: str) -> set[Value]:
    """The numbers with no evidence that follow from the sources' numbers, the answer's other ones, or the thought."""
    holders = {each: holder for root in roots for holder in root.walk() for each in holder.members or ()}
    values = [each for root in roots for each in root.walk()]
    numbers = {each: float(each.scalar) for each in values if isinstance(each.scalar, Decimal)}
    if not (left := [each for each in numbers if each not in found and abs(numbers[each]) < _LARGEST]):
        return set()
    given = [float(each.values[0]) for each in finder.numerals if each.values]
    given += [float(number) for number, _ in finder.numbers_in_words(_MOST_IN_WORDS)]
    from_few = [float(len(each.members)) for each in values if each.members and isinstance(each.members[0].step, int)]
    from_few += [*_results(given), *_results_of_two_steps(given)] if len(given) <= _FEW else ()
    from_many = from_few + list(_results(given)) if len(given) <= _MANY else from_few
    said = [float(each.values[0]) for each in numerals(plain(thought)) if each.values] if given else []
    derived = {each for each in left if _is_among(each, from_few if _is_small(each) else from_many)}
    derived |= {each for each in left if _follows_in(said, each)}
    derived |= {each for each in left if each.scalar and finder.find(Decimal(str(-numbers[each])))}
    # An item's amount comes before the sum of those, and that before the total with tax.
    known = {each: number for each, number in numbers.items() if each in found or each in derived}
    for value in sorted(left, key=lambda each: -each.pointer.count("/")):
        if value not in derived and (holder := holders.get(value)):
            operands = [numbers[each] for each in holder.members or () if each in known][:_MANY]
            sums = _column_sums(holder, known)
            if _is_among(value, [*sums, *_results(operands + sums[:_MANY])]):
                derived.add(value)
                known[value] = numbers[value]
    return derived


def _results(operands: Sequence[float]) -> Iterator[float]:
    """Of two of them, or of a run of them that is added up."""
    for one, other in itertools.permutations(operands, 2):
        yield from (one + other, one - other, one * other)
        yield from (one * other / 100, one * (1 + other / 100), one * (1 - other / 100))
        if other not in (0, one):
            yield one / other
    for start in range(len(operands)):
        yield from itertools.islice(itertools.accumulate(operands[start:]), 2, None)


def _results_of_two_steps(operands: Sequence[float]) -> Iterator[float]:
    for one, other, last in itertools.permutations(operands, 3):
        for result in _results([one, other]):
            yield from _results([result, last])


def _column_sums(holder: Value, known: dict[Value, float]) -> list[float]:
    """For each list in the object, the sum of its numbers, or of each key's."""
    sums: dict[tuple[Value, str], float] = {}
    for member in holder.members or ():
        for item in (each for each in member.members or () if isinstance(each.step, int)):
            for each in filter(known.__contains__, item.members or [item]):
                column = (member, each.step if isinstance(each.step, str) else "")
                sums[column] = sums.get(column, 0.0) + known[each]
    return list(sums.values())


def _follows_in(said: list[float], value: Value) -> bool:
    """Whether the thought has it right after numbers that give it."""
    places = (place for place, number in enumerate(said) if _is_among(value, [number]))
    recalled = _RECALLED_FOR_SMALL if _is_small(value) else _RECALLED
    return any(_is_among(value, list(_results(said[max(0, place - recalled) : place]))) for place in places)


def _is_small(value: Value) -> bool:
    assert isinstance(value.scalar, Decimal)
    return abs(number := float(value.scalar)) <= _SMALL and number.is_integer()


def _is_among(value: Value, results: Sequence[float]) -> bool:
    """A result may have been rounded to the value's decimals, or to cents."""
    assert isinstance(value.scalar, Decimal)
    number, decimals = float(value.scalar), max(2, -int(value.scalar.as_tuple().exponent))
    return any(abs(each - number) <= 0.501 * 10**-decimals for each in results)
