"""Tracks the acceptance rate of each kind of drafted token, to estimate the chance that the next one is accepted."""

from thinkstrict.engine.worker.speculation.proposals import DraftKind

_PRIOR_WEIGHT = 10  # the prior counts as this many outcomes
_WINDOW = 200  # after this many outcomes of a kind, the mean becomes an exponential moving average
_PRIOR_RATES = {"forced": 0.99, "forced end": 0.95, "guess": 0.85, "close": 0.55, "trial": 0.96}
#: By shape, the match length at which a copied token is accepted half the time: (under a grammar, in free text).
_HALF_RATE_MATCH = {"within": (2, 3), "word": (6, 10), "mark": (3, 18), "start": (30, 16)}


def _prior(kind: DraftKind) -> float:
    """The starting rate, rounded from SmolLM3's replies to extraction jobs. A few dozen outcomes outweigh it."""
    if kind.source.startswith("copy"):
        return 0.95 * kind.match / (kind.match + _HALF_RATE_MATCH[kind.shape][kind.source == "copy"])
    return 0.3 if kind.shape == "word" else _PRIOR_RATES[kind.source]


class AcceptanceRates:
    def __init__(self) -> None:
        self._records: dict[DraftKind, tuple[float, int]] = {}

    def of(self, kind: DraftKind) -> float:
        return self._record(kind)[0]

    def learn(self, kind: DraftKind, *, kept: bool) -> None:
        chance, count = self._record(kind)
        self._records[kind] = chance + (kept - chance) / (count + 1), min(count + 1, _WINDOW)

    def _record(self, kind: DraftKind) -> tuple[float, int]:
        return self._records.get(kind) or self._records.setdefault(kind, (_prior(kind), _PRIOR_WEIGHT))
