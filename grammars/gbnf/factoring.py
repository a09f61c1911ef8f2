"""Left-factors rules, so that the matcher follows one parse for as long as the alternatives agree."""

from collections import defaultdict

from grammars.chars import Chars, encodable
from grammars.gbnf import facts
from grammars.gbnf.rules import Body, Repeat, Rules, Symbol, item_of

_UNFOLDINGS = 16  # inlinings along one path; recursive rules that differ only deep down would inline for ever


def factor(rules: Rules) -> None:
    """Drops duplicate alternatives, and joins those that start with the same symbols."""
    waiting = list(rules.bodies)
    while waiting:
        waiting += _factor_rule(rules, waiting.pop())


def factor_across_rules(rules: Rules) -> None:
    """Like `factor`, but inlines leading rules where that may expose a common prefix."""
    first_sets = _FirstSets(rules)
    waiting = [(name, _UNFOLDINGS) for name in rules.bodies]
    while waiting:
        name, allowance = waiting.pop()
        while allowance and (heads := first_sets.outermost_rivals(name)):
            allowance -= 1
            body = rules.bodies[name]
            rules.bodies[name] = [
                result
                for each in body
                for result in (rules.unfolded(name, each) if each and each[0] in heads else [each])
            ]
        for part in _factor_rule(rules, name):
            first_sets.learn(part)
            waiting.append((part, allowance))


def _factor_rule(rules: Rules, name: str) -> list[str]:
    """Factors one level, and returns the rules that this made."""
    if len(rules.bodies[name]) == 1:
        return []
    by_head: defaultdict[tuple[Symbol, ...], Body] = defaultdict(list)
    for alternative in dict.fromkeys(rules.bodies[name]):
        by_head[alternative[:1]].append(alternative)
    body: Body = []
    made = []
    for alike in by_head.values():
        if len(alike) == 1:
            body += alike
            continue
        size = facts.shared_length(alike)
        known = len(rules.bodies)
        rest = rules.group(name, [alternative[size:] for alternative in alike])
        body.append((*alike[0][:size], rest))
        if len(rules.bodies) > known:
            made.append(str(rest))
    rules.bodies[name] = _with_one_class(body)
    return made


def _with_one_class(body: Body) -> Body:
    """Merges one-character alternatives into a class, since the matcher keeps a parse for each alternative."""
    singles = {each: ranges for each in body if len(each) == 1 and (ranges := _characters(each[0]))}
    if len(singles) < 2:
        return body
    return [
        (encodable(pair for ranges in singles.values() for pair in ranges),),
        *(a for a in body if a not in singles),
    ]


def _characters(symbol: Symbol) -> Chars:
    return ((symbol, symbol),) if isinstance(symbol, int) else symbol if isinstance(symbol, tuple) else ()


class _FirstSets:
    """Each rule's FIRST set (the characters it may start with), and its height: how deeply its leading rules nest."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._empty = facts.nullable(rules)
        self._first: dict[Symbol, Chars] = {}
        self._heights: dict[Symbol, int] = {}
        for name in facts.leaves_first(rules, self._empty):
            self.learn(name)

    def learn(self, name: str) -> None:
        body = self._rules.bodies[name]
        symbols = [symbol for each in body for symbol in facts.leading(each, self._empty)]
        self._first[name] = encodable(pair for symbol in symbols for pair in self._first_of(name, symbol))
        self._heights[name] = 2 + max(map(self._height, symbols), default=0)
        if any(all(facts.may_be_empty(symbol, self._empty) for symbol in each) for each in body):
            self._empty.add(name)

    def outermost_rivals(self, name: str) -> set[Symbol]:
        """The heads to inline: of those whose FIRST sets overlap, the highest, since they may contain the others."""
        spans = [
            (low, high, each[0])
            for each in self._rules.bodies[name]
            for symbol in facts.leading(each, self._empty)
            for low, high in self._first_of(name, symbol)
        ]
        rivals: set[Symbol] = set()
        reach, holder = -1, None
        for low, high, head in sorted(spans, key=lambda span: span[0]):
            if low <= reach and holder is not None and head != holder:
                rivals |= {head, holder}
            if high > reach:
                reach, holder = high, head
        top = max(map(self._height, rivals), default=0)
        return {head for head in rivals if self._height(head) == top > 0}

    def _first_of(self, name: str, symbol: Symbol) -> Chars:
        ranges = self._first.get(item_of(symbol)) or _characters(item_of(symbol))
        self._rules.spend(5 + len(ranges), name)
        return ranges

    def _height(self, symbol: Symbol) -> int:
        return self._heights.get(item_of(symbol), 0) + isinstance(symbol, Repeat)
