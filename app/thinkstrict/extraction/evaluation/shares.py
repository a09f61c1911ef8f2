"""Intervals and tests for counts of right values. The values of one input are not taken to be independent."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

_MOST_EXACT = 20_000  # changed values. Beyond that, the normal curve is as good


class Share(NamedTuple):
    right: int
    of: int
    low: float = 0.0  # of its 95% interval
    high: float = 1.0

    @classmethod
    def among(cls, inputs: Iterable[Sequence[bool]]) -> "Share":
        """Each input has a mark for each of its values."""
        counts = [(sum(marks), len(marks)) for marks in inputs if marks]
        right, total = sum(each for each, _ in counts), sum(each for _, each in counts)
        if not total:
            return cls(0, 0)
        spread = sum((own - right / total * size) ** 2 for own, size in counts)
        size = effective_size(right, total, spread, sum(each**2 for _, each in counts), len(counts))
        return cls(right, total, *wilson(right / total, size, 0.025))

    def __str__(self) -> str:
        if not self.of:
            return "0 of 0"
        return f"{self.right:,} of {self.of:,}, {percent(self.right / self.of)} {interval(self.low, self.high)}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    whole = f"{share:.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}" if whole in ("0%", "100%") and 0 < share < 1 else whole


def interval(low: float, high: float) -> str:
    return f"({percent(low)} to {percent(high)})"


def effective_size(right: float, total: float, spread: float, squared_sizes: float, inputs: float) -> float:
    """How many independent values say as much as these. With no error to tell by, an input's values count as one.

    `spread` sums, over the inputs, the square of how far an input's right values are from the common share of its size.
    """
    if right in (0, total) or inputs <= 1:
        return total**2 / squared_sizes
    if not spread:
        return total
    return min(total, right * (total - right) / spread * (inputs - 1) / inputs) if squared_sizes > total else total


def wilson(share: float, size: float, tail: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - tail)
    middle = (share * size + z**2 / 2) / (size + z**2)
    reach = z * math.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    return 0.0 if share == 0 else middle - reach, 1.0 if share == 1 else middle + reach


def chance_of(gains: Iterable[int]) -> float:
    """The two-sided p-value of the inputs' net gains, if each were as likely a loss. For ±1 it is the sign test."""
    import numpy as np
    from scipy.special import binom

    changes = [each for each in gains if each]
    net, most = abs(sum(changes)), sum(map(abs, changes))
    sizes = Counter(map(abs, changes))
    if most > _MOST_EXACT or max(sizes.values(), default=0) > 1000:
        return 2 * NormalDist().cdf(-net / math.sqrt(sum(each**2 for each in changes)))
    chances = np.ones(1)  # by the sum of the changes that are gains
    for size, count in sizes.items():
        own = np.zeros(size * count + 1)
        own[::size] = binom(count, np.arange(count + 1)) * 0.5**count
        chances = np.convolve(chances, own)
    return min(1.0, 2 * float(chances[: (most - net) // 2 + 1].sum()))
