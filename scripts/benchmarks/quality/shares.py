"""Words for the intervals and tests of `evaluate`, where each case has one mark."""

from thinkstrict.extraction.evaluation.shares import Share, chance_of


def share(marks: list[bool]) -> str:
    """The share that is right, with its 95% interval: "5 of 10, 50% (24% to 76%)"."""
    return str(Share.among([each] for each in marks))


def sign_test(before: list[bool], after: list[bool]) -> str:
    """Of two arms on the same cases: "won 8, lost 2 (p = 0.11)"."""
    gains = [now - then for then, now in zip(before, after, strict=True)]
    return f"won {gains.count(1)}, lost {gains.count(-1)} (p = {chance_of(gains):.2g})"
