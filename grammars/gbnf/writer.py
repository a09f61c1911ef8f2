"""Writes flat rules as GBNF that llama.cpp loads, one rule a line."""

import itertools
import re
from collections import Counter

from grammars.gbnf.rules import Alternative, Item, Repeat, Rules
from grammars.gbnf.text import char_class, literal, repeat

_LONG_CLASS = 100  # a repeat copies its item, so a longer class is given a rule


def write(rules: Rules, prefix: str = "") -> str:
    """GBNF whose names are `prefix` plus the source's, as far as llama.cpp allows. A name with no body is unchanged."""
    return _Writer(rules, prefix).text()


class _Writer:
    def __init__(self, rules: Rules, prefix: str) -> None:
        self._rules = rules
        self._prefix = prefix
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._parts: dict[str, str] = {}
        order = sorted(rules.bodies, key=lambda name: (name != "root", name not in rules.offsets))
        self._names = {name: self._fresh(name if name == "root" else rules.owners[name]) for name in order}

    def text(self) -> str:
        lines = [
            f"{spelled} ::= {' | '.join(map(self._alternative, self._rules.bodies[name]))}\n"
            for name, spelled in self._names.items()
        ]
        return "".join(lines + [f"{name} ::= {body}\n" for body, name in self._parts.items()])

    def _fresh(self, wanted: str) -> str:
        name = stem = self._prefix + re.sub(r"[^A-Za-z0-9]", "-", wanted[:40])
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}-{self._counts[stem]}"
        self._taken.add(name)
        return name

    def _define(self, body: str) -> str:
        if body not in self._parts:
            self._parts[body] = self._fresh("repeat")
        return self._parts[body]

    def _alternative(self, alternative: Alternative) -> str:
        words = []
        for is_text, symbols in itertools.groupby(alternative, key=lambda symbol: isinstance(symbol, int)):
            if is_text:
                words.append(literal("".join(chr(code) for code in symbols if isinstance(code, int))))
            else:
                words += [self._repeat(each) if isinstance(each, Repeat) else self._item(each) for each in symbols]
        return " ".join(words) or '""'

    def _repeat(self, symbol: Repeat) -> str:
        item = self._item(symbol.item)
        return repeat(self._define(item) if len(item) > _LONG_CLASS else item, symbol.low, symbol.high, self._define)

    def _item(self, item: Item) -> str:
        if isinstance(item, str):
            return self._names.get(item, item)
        return literal(chr(item)) if isinstance(item, int) else char_class(item)
