"""How sure a count of right answers is."""

import math
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def share(marks: list[bool]) -> str:
    """With Wilson's 95% interval."""
    right, count = sum(marks), len(marks)
    middle = (right + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return f"{right} of {count}, {right / count:.0%} ({max(middle - reach, 0):.0%} to {middle + reach:.0%})"


def sign_test(before: list[bool], after: list[bool]) -> str:
    """For the same cases under two arms: what changed, and the chance of so uneven a change by luck (two-sided)."""
    changes = [now for then, now in zip(before, after, strict=True) if now != then]
    won, lost = changes.count(True), changes.count(False)
    tail = sum(math.comb(len(changes), n) for n in range(min(won, lost) + 1)) / 2 ** len(changes)
    return f"won {won}, lost {lost} (p = {min(2 * tail, 1):.2g})"
