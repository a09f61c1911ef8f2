"""A grammar as flat rules. Every parenthesised group is a rule of its own, so no pass has to recurse."""

from collections.abc import Iterable
from dataclasses import dataclass

from grammars.chars import Chars
from grammars.errors import GrammarError

Item = int | Chars | str  # a character, a class, or a rule's name


@dataclass(frozen=True, slots=True)
class Repeat:
    item: Item
    low: int
    high: int | None


Symbol = Item | Repeat
Alternative = tuple[Symbol, ...]
Body = list[Alternative]

# Work is counted in symbols written. Every pass visits every rule, so a rule counts for many.
_WORK = 6_000_000
RULE_WORK = 200


class Rules:
    """Rules by name. A pass may rewrite a body, but never changes the language that a name matches."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.bodies: dict[str, Body] = {}
        self.offsets: dict[str, int] = {}  # where the source defines each of its own rules
        self.owners: dict[str, str] = {}  # for every rule, the source's rule that it is a part of
        self.work_left = _WORK
        self._groups: dict[tuple[Alternative, ...], str] = {}

    def reserve(self, parent: str) -> str:
        """A name for a new part of `parent`."""
        self.spend(RULE_WORK, parent)
        name = f".{len(self.owners)}"
        self.owners[name] = self.owners[parent]
        return name

    def group(self, parent: str, body: Body) -> Item:
        """One symbol for these alternatives. Equal groups get the same one, so that they can be factored out."""
        if len(body) == 1 and len(body[0]) == 1 and not isinstance(only := body[0][0], Repeat):
            return only
        key = tuple(body)
        self.spend(sum(map(len, body)), parent)
        if (name := self._groups.get(key)) is None or name not in self.bodies:
            name = self._groups[key] = self.reserve(parent)
            self.bodies[name] = body
        return name

    def adopt(self, parent: str, other: "Rules") -> str:
        """Makes another grammar a part of `parent`, and returns the new name of its root."""
        names: dict[Symbol, str] = {name: self.reserve(parent) for name in other.bodies}

        def renamed(symbol: Symbol) -> Symbol:
            if isinstance(symbol, Repeat):
                return Repeat(names.get(symbol.item, symbol.item), symbol.low, symbol.high)
            return names.get(symbol, symbol)

        for name, body in other.bodies.items():
            self.bodies[names[name]] = [tuple(map(renamed, alternative)) for alternative in body]
        return names["root"]

    def unfolded(self, parent: str, alternative: Alternative) -> Body:
        """Equivalent alternatives, with the leading rule inlined or the leading repeat unrolled once."""
        head, rest = alternative[0], alternative[1:]
        if isinstance(head, Repeat):
            again = repeated(head.item, max(head.low - 1, 0), head.high and head.high - 1)
            starts: Body = [(head.item, *again), ()] if head.low == 0 else [(head.item, *again)]
        else:
            starts = self.bodies[head] if isinstance(head, str) else [(head,)]
        self.spend(sum(len(start) + len(rest) + 10 for start in starts), parent)
        return [start + rest for start in starts]

    def spend(self, work: int, name: str) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise self.refusal(name, "takes too much work to prepare for the matcher; make it smaller or simpler")

    def refusal(self, name: str, cause: str) -> GrammarError:
        if not self.source:
            return GrammarError(f"the grammar {cause}")
        owner = self.owners[name]
        return self.error_at(self.offsets[owner], f"rule `{owner[:80]}` {cause}")

    def error_at(self, offset: int, cause: str) -> GrammarError:
        lines = self.source[:offset].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        place = f"line {len(lines)}, column {len(lines[-1]) + 1}"
        return GrammarError(f"grammar {place}: {cause}", place)


def repeated(item: Item, low: int, high: int | None) -> Alternative:
    return () if high == 0 else (item,) if low == high == 1 else (Repeat(item, low, high),)


def item_of(symbol: Symbol) -> Item:
    return symbol.item if isinstance(symbol, Repeat) else symbol


def names_in(symbols: Iterable[Symbol]) -> list[str]:
    return [item for symbol in symbols if type(symbol) is not int and isinstance(item := item_of(symbol), str)]
