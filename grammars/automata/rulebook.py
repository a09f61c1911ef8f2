"""Collects a grammar's rules, and writes out as GBNF those that are reachable and can match some text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from grammars.gbnf.text import literal, repeat
from grammars.grammar import Residual


class Phrase(NamedTuple):
    """A fragment of finished GBNF. It can match some text if every rule that it `uses` can."""

    text: str
    uses: tuple["Rule", ...] = ()


@dataclass(eq=False)
class Rule:
    name: str
    options: list[tuple["Symbol", ...]] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # sub-rules, as finished GBNF, that only this rule refers to
    residual: frozenset[Residual] = frozenset()
    inline: bool = False  # may be inlined if it has one option and one use, so no Phrase may name it
    loops: bool = False  # it is recursive: its own Phrase or `lines` name it


Symbol = str | Rule | Phrase  # a str is a literal


class Rulebook:
    def __init__(self) -> None:
        self._rules: list[Rule] = []
        self._names = {"root"}
        self._counts: dict[str, int] = {}

    def add(self, hint: str, *options: tuple[Symbol, ...], inline: bool = False) -> Rule:
        """Adds a rule. Its name never has a digit after a dash, so NAME-1, NAME-2… are free for its `lines`."""
        base = name = hint if hint in self._counts else _as_name(hint)
        while name in self._names:
            self._counts[base] = self._counts.get(base, 1) + 1
            name = f"{base}{self._counts[base]}"
        self._names.add(name)
        self._rules.append(Rule(name, list(options), inline=inline))
        return self._rules[-1]

    def repeated(self, hint: str, item: Rule, low: int, high: int | None) -> Rule:
        rule = self.add(hint, inline=True)

        def define(body: str) -> str:
            rule.lines.append(f"{rule.name}-{len(rule.lines) + 1} ::= {body}")
            return f"{rule.name}-{len(rule.lines)}"

        rule.options.append((Phrase(repeat(item.name, low, high, define), (item,)),) if high != 0 else ())
        return rule

    def drop_unfinishable(self) -> None:
        """Removes every option that leads to a dead end. A rule with no option left matches nothing."""
        waiting: dict[Rule, list[tuple[Rule, list[int]]]] = {}
        found = []
        for rule in self._rules:
            for option in rule.options:
                uses = _uses(option)
                missing = [len(uses)]
                for used in uses:
                    waiting.setdefault(used, []).append((rule, missing))
                if not uses:
                    found.append(rule)
        finishable = set()
        for rule in found:
            if rule not in finishable:
                finishable.add(rule)
                for user, missing in waiting.get(rule, ()):
                    missing[0] -= 1
                    if not missing[0]:
                        found.append(user)
        if len(finishable) < len(self._rules):
            for rule in self._rules:
                rule.options = [option for option in rule.options if finishable.issuperset(_uses(option))]


def write_out(start: Rule) -> tuple[str, set[Residual]]:
    """The GBNF whose root is `start`, and the residual keywords of the rules in it."""
    root = Rule("root", [(start,)])
    reached, counts = [root], {root: 0}
    for rule in reached:
        for option in rule.options:
            for used in _uses(option):
                if used not in counts:
                    reached.append(used)
                counts[used] = counts.get(used, 0) + 1
    in_place = {rule for rule in reached if rule.inline and counts[rule] == 1 and len(rule.options) == 1}
    if counts[start] == 1 and not start.loops:
        root.options = start.options
        in_place.add(start)
    lines = []
    for rule in reached:
        if rule not in in_place:
            options = (" ".join(_words(option, in_place)) or '""' for option in rule.options)
            lines.append(f"{rule.name} ::= {' | '.join(options)}")
        lines += rule.lines
    return "\n".join(lines) + "\n", {residual for rule in reached for residual in rule.residual}


def _uses(option: tuple[Symbol, ...]) -> list[Rule]:
    uses = []
    for symbol in option:
        if isinstance(symbol, Rule):
            uses.append(symbol)
        elif isinstance(symbol, Phrase):
            uses += symbol.uses
    return uses


def _words(option: tuple[Symbol, ...], in_place: set[Rule]) -> Iterator[str]:
    unread = list(reversed(option))
    text = ""
    while unread:
        symbol = unread.pop()
        if isinstance(symbol, str):
            text += symbol
        elif isinstance(symbol, Rule) and symbol in in_place:
            unread += reversed(symbol.options[0])
        else:
            if text:
                yield literal(text)
                text = ""
            yield symbol.name if isinstance(symbol, Rule) else symbol.text
    if text:
        yield literal(text)


def _as_name(hint: str) -> str:
    words = re.sub(r"[^a-zA-Z0-9]+", "-", hint[-48:]).strip("-")
    return re.sub(r"-(?=\d)", "", words) or "value"
