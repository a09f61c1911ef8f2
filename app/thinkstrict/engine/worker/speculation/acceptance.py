"""How drafted tokens of each kind have fared on this model, and so the chance that the next is kept."""

from thinkstrict.engine.worker.speculation.proposals import DraftKind

_PRIOR_WEIGHT = 10
_MEMORY = 200  # outcomes of a kind, after which the oldest fade
_CHANCES = {"forced": 0.99, "forced end": 0.95, "guess": 0.85, "close": 0.55}
#: The length of match at which a copied token is kept about half the time: under a grammar, and in free text.
_DOUBT = {"within": (2, 3), "word": (6, 10), "mark": (3, 18), "start": (30, 16)}


def _prior(kind: DraftKind) -> float:
    """Rounded from SmolLM3's replies to extraction jobs. A few dozen outcomes outweigh it."""
    if kind.source.startswith("copy"):
        return 0.95 * kind.match / (kind.match + _DOUBT[kind.shape][kind.source == "copy"])
    return 0.3 if kind.shape == "word" else _CHANCES[kind.source]


class AcceptanceRates:
    def __init__(self) -> None:
        self._records: dict[DraftKind, tuple[float, int]] = {}

    def of(self, kind: DraftKind) -> float:
        return self._record(kind)[0]

    def learn(self, kind: DraftKind, *, kept: bool) -> None:
        chance, count = self._record(kind)
        self._records[kind] = chance + (kept - chance) / (count + 1), min(count + 1, _MEMORY)

    def _record(self, kind: DraftKind) -> tuple[float, int]:
        return self._records.get(kind) or self._records.setdefault(kind, (_prior(kind), _PRIOR_WEIGHT))
