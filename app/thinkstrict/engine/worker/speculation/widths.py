"""Chooses a pass's width: the one whose drafted tokens are expected to save most over what they cost."""

import itertools
import operator
from collections import Counter
from collections.abc import Mapping

from thinkstrict.engine.worker.speculation.costs import GROUP, PassCosts

MOST_DRAFTED = 16
_WORTH = 0.9  # a token that is not drafted now may be in the next pass, so it is worth a little less than a step


def share_out(chances: Mapping[int, list[float]], width: int, streams: int, costs: PassCosts) -> Counter[int]:
    """How many tokens to add for each job, given each drafted token's chance if those before it are kept.

    `width` is the pass's without drafts, and `streams` how many jobs are writing. A job may be given more than it
    drafted, where padding makes the pass cheaper.
    """
    offers = [(chance, job) for job, each in chances.items() for chance in itertools.accumulate(each, operator.mul)]
    offers.sort(key=operator.itemgetter(0), reverse=True)
    gains = list(itertools.accumulate((chance for chance, _ in offers), initial=0.0))
    step, plain = _WORTH * costs.of(streams) / streams, costs.of(width)

    def saving(added: int) -> float:
        wider = width + added
        return step * gains[min(added, len(offers))] + plain - costs.of(wider) - costs.of_detour(wider)

    most = min(MOST_DRAFTED, len(offers) + GROUP - 1)
    added = max((n for n in range(1, most + 1) if width + n < GROUP or (width + n) % GROUP == 0), key=saving, default=0)
    if not added or saving(added) <= 0:
        return Counter()
    shares = Counter(job for _, job in offers[:added])
    shares[next(iter(chances))] += added - shares.total()
    return shares
