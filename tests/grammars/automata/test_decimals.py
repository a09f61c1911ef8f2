import random
from fractions import Fraction

from grammars.automata.decimals import Bound, in_range, multiples_of

TEXTS = [
    f"{sign}{whole}{fraction}"
    for sign in ("", "-")
    for whole in (0, 1, 2, 9, 10, 11, 19, 99, 100, 101, 120, 1000)
    for fraction in ("", ".0", ".01", ".05", ".1", ".10", ".25", ".5", ".99", ".999")
    if not (sign and Fraction(f"{whole}{fraction}") == 0)
]


def test_a_range_holds_just_the_numbers_between_its_bounds():
    rng = random.Random(0)
    for _ in range(100):
        low, high = (Bound(value, rng.random() < 0.5) for value in sorted(map(Fraction, rng.sample(TEXTS, 2))))
        low, high = rng.choice([(low, high), (low, high), (low, None), (None, high)])
        automaton = in_range(low, high, 4)
        for text in TEXTS:
            value = Fraction(text)
            above = not low or value > low.value or (value == low.value and not low.exclusive)
            below = not high or value < high.value or (value == high.value and not high.exclusive)
            assert automaton.accepts(text) == (above and below), (low, high, text)


def test_a_range_has_only_json_spellings_and_no_minus_zero():
    automaton = in_range(None, None, 4)
    assert not any(map(automaton.accepts, ["", "-", "01", "1.", ".5", "-0", "-0.0", "1.00000", "1" * 21]))


def test_multiples_are_exact_in_decimal():
    for unit in map(Fraction, ["0.01", "0.25", "0.05", "1.5", "3", "5", "11", "120"]):
        automaton = multiples_of(unit)
        assert [text for text in TEXTS if automaton.accepts(text)] == [t for t in TEXTS if Fraction(t) % unit == 0]
