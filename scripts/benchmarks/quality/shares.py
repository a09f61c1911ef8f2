"""Confidence intervals and significance tests for counts of right answers."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def share(marks: list[bool]) -> str:
    """The share that is right, with its 95% Wilson interval: "5 of 10, 50% (24% to 76%)"."""
    right, count = sum(marks), len(marks)
    middle = (right + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return f"{right} of {count}, {right / count:.0%} ({max(middle - reach, 0):.0%} to {middle + reach:.0%})"


def sign_test(before: list[bool], after: list[bool]) -> str:
    """A two-sided sign test of two arms on the same cases: "won 8, lost 2 (p = 0.11)"."""
    changes = [now for then, now in zip(before, after, strict=True) if now != then]
    won, lost = changes.count(True), changes.count(False)
    tail = sum(math.comb(len(changes), n) for n in range(min(won, lost) + 1)) / 2 ** len(changes)
    return f"won {won}, lost {lost} (p = {min(2 * tail, 1):.2g})"
