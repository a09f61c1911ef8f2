"""Chooses how many drafted tokens to verify in a pass, so that the expected saving exceeds the cost by the most."""

import itertools
import operator
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from thinkstrict.engine.worker.llama.backend import MOST_DRAFTED
from thinkstrict.engine.worker.llama.costs import GROUP, PassCosts

Key = TypeVar("Key")

_TOKEN_VALUE = 0.9  # an accepted token saves a little less than a step, since the next pass could still draft it


def share_out(
    chances: Mapping[Key, list[float]], width: int, streams: int, costs: PassCosts, most: int = MOST_DRAFTED
) -> Counter[Key]:
    """How many tokens to add for each job. `chances` has each one's acceptance rate, if those before it are accepted.

    `width` is the batch's size without drafts, and `streams` is how many jobs are decoding. A job may be given more
    tokens than it drafted, where padding makes the pass cheaper.
    """
    offers = [(chance, job) for job, each in chances.items() for chance in itertools.accumulate(each, operator.mul)]
    offers.sort(key=operator.itemgetter(0), reverse=True)
    gains = list(itertools.accumulate((chance for chance, _ in offers), initial=0.0))
    step, plain = _TOKEN_VALUE * costs.of(streams) / streams, costs.of(width)

    def saving(added: int) -> float:
        wider = width + added
        return step * gains[min(added, len(offers))] + plain - costs.of(wider) - costs.of_detour(wider)

    most = min(most, len(offers) + GROUP - 1)
    added = max((n for n in range(1, most + 1) if width + n < GROUP or (width + n) % GROUP == 0), key=saving, default=0)
    if not added or saving(added) <= 0:
        return Counter()
    shares = Counter(job for _, job in offers[:added])
    shares[next(iter(chances))] += added - shares.total()
    return shares
