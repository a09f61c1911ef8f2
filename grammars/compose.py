"""Builds grammars from grammars. Rule names never clash, and residuals, notes and checks are carried along.

The literal text that parts begin with is left-factored, so a hundred tools cost the matcher no more than one.
"""

import re
from collections.abc import Iterable, Sequence

from grammars.errors import GrammarError
from grammars.gbnf import facts
from grammars.gbnf import rules as flat
from grammars.gbnf.blocks import Piece, blank_rules, laid_out, outline
from grammars.gbnf.factoring import factor
from grammars.gbnf.repeats import merge_repeats, remove_empty_rounds
from grammars.gbnf.rules import Alternative, Body, Rules
from grammars.gbnf.scanning import scan
from grammars.grammar import Grammar

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


def text(literal: str) -> Grammar:
    return _Composition().finish([_codes(literal)])


def sequence(*parts: Grammar) -> Grammar:
    whole = _Composition()
    return whole.finish(whole.in_turn([whole.take(part) for part in parts]))


def either(*parts: Grammar) -> Grammar:
    if not parts:
        raise GrammarError("there is nothing to choose from; give at least one alternative")
    whole = _Composition()
    return whole.finish([alternative for part in parts for alternative in whole.take(part)])


def repeated(part: Grammar, low: int, high: int | None, separator: str = "") -> Grammar:
    """`part` from `low` to `high` times, or with no upper bound, and `separator` between each two."""
    if low < 0 or (high is not None and high < low):
        raise GrammarError(f"nothing repeats from {low} to {high} times; give bounds with 0 <= low <= high")
    if high == 0:
        return text("")
    if not separator:
        return _repeated_without_separator(part, low, high)
    whole = _Composition()
    body = whole.take(part)
    another = whole.rules.group("root", whole.in_turn([[_codes(separator)], body]))
    some = whole.in_turn([body, [flat.repeated(another, max(low - 1, 0), high and high - 1)]])
    return whole.finish(some if low else [*some, ()])


def tagged(begin: str, content: Grammar, end: str) -> Grammar:
    return sequence(text(begin), content, text(end))


def free_text(without: Sequence[str] = (), longest: int | None = None) -> Grammar:
    """Any text that contains none of `without`, of at most `longest` characters."""
    whole = _Composition()
    start = whole.rules.reserve("root")
    if without or longest is None:
        scan(whole.rules, start, dict.fromkeys(_watched(without)), may_end=True, longest=longest)
    else:
        whole.rules.bodies[start] = [flat.repeated(((1, 0x10FFFF),), 0, longest)]
    return whole.finish([(start,)])


def triggered(
    triggers: Sequence[str],
    tags: Sequence[Grammar],
    at_least_one: bool = False,
    stop_after_first: bool = False,
    without: Sequence[str] = (),
) -> Grammar:
    """Free text in which a trigger, such as `<tool_call>`, must continue as one of the `tags` that start with it.

    Every tag starts with a trigger. As in xgrammar, `at_least_one` means that the text starts with a tag. The free text
    contains none of `without`.
    """
    stops: dict[str, Alternative | None] = dict.fromkeys(_watched([*without, *triggers]))
    _refuse_hidden(triggers, without)
    whole = _Composition()
    openings = [alternative for tag in tags for alternative in whole.take(tag)]
    if at_least_one and not openings:
        raise GrammarError("at least one tag is demanded, and none is given; add a tag")
    start = whole.rules.reserve("root")
    then: Alternative = () if stop_after_first else (start,)
    for trigger, rests in _by_trigger(triggers, openings).items():
        stops[trigger] = (whole.rules.group("root", rests), *then)
    scan(whole.rules, start, stops, may_end=True)
    return whole.finish(whole.in_turn([openings, [then]]) if at_least_one else [(start,)])


class _Composition:
    def __init__(self, rules: Rules | None = None) -> None:
        self.rules = rules or blank_rules()
        self.parts: list[Grammar] = []
        self.blocks: list[str] = []

    def take(self, part: Grammar) -> Body:
        piece = Piece.of(part)
        self.parts.append(part)
        self.blocks += piece.blocks
        return piece.body

    def in_turn(self, bodies: list[Body]) -> Body:
        """Concatenates bodies. A leading choice is not grouped, so `either` and `triggered` can see how it begins."""
        lead: list[flat.Symbol] = []
        for at, body in enumerate(bodies):
            if len(body) > 1:
                rest = [symbol for later in bodies[at + 1 :] for symbol in self._symbols(later)]
                if lead:
                    return [(*lead, *self._symbols(body), *rest)]
                tail = (self.rules.group("root", [tuple(rest)]),) if rest else ()
                return [alternative + tail for alternative in body]
            lead += body[0]
        return [tuple(lead)]

    def finish(self, body: Body) -> Grammar:
        self.rules.bodies["root"] = body
        factor(self.rules)
        return Grammar(
            laid_out(self.rules, self.blocks),
            tuple(dict.fromkeys(residual for part in self.parts for residual in part.residual)),
            tuple(dict.fromkeys(note for part in self.parts for note in part.notes)),
            tuple(dict.fromkeys(check for part in self.parts for check in part.checks)),
            next((part.options for part in self.parts if part.options), ()),
        )

    def _symbols(self, body: Body) -> Alternative:
        return body[0] if len(body) == 1 else (self.rules.group("root", body),)


def _repeated_without_separator(part: Grammar, low: int, high: int | None) -> Grammar:
    """Repeating a part that can be empty would hang the matcher, so the part's rules are parsed and repaired."""
    part = sequence(part)
    whole = _Composition(outline(part))
    whole.parts.append(part)
    whole.blocks += Piece.of(part).values()
    rules = whole.rules
    one = rules.group("root", rules.bodies["root"])
    rules.bodies["root"] = [flat.repeated(one, low, high)]
    remove_empty_rounds(rules)
    facts.drop_unused(rules)
    merge_repeats(rules)
    return whole.finish(rules.bodies["root"])


def _by_trigger(triggers: Sequence[str], openings: Body) -> dict[str, Body]:
    """What may follow each trigger. If one trigger is a prefix of another, the shorter one fires."""
    spelled = {trigger: _codes(trigger) for trigger in sorted(triggers, key=len)}
    rests: dict[str, Body] = {}
    for opening in openings:
        trigger = next((trigger for trigger, codes in spelled.items() if opening[: len(codes)] == codes), None)
        if trigger is None:
            begin = "".join(chr(symbol) if isinstance(symbol, int) else "…" for symbol in opening[:60])
            raise GrammarError(f"the tag {begin!r} starts with no trigger; add the start of it as one")
        rests.setdefault(trigger, []).append(opening[len(trigger) :])
    return rests


def _refuse_hidden(triggers: Sequence[str], without: Sequence[str]) -> None:
    for trigger in triggers:
        inside = [other for other in without if other in trigger[:-1]]
        inside += [other for other in triggers if other in trigger[1:-1] and not trigger.startswith(other)]
        if inside:
            raise GrammarError(f"the trigger {trigger!r} can't be written, since it holds {inside[0]!r}; change one")


def _watched(strings: Iterable[str]) -> Iterable[str]:
    for string in strings:
        if not _codes(string):
            raise GrammarError("an empty trigger or excluded text occurs everywhere; remove it")
        yield string


def _codes(literal: str) -> Alternative:
    if found := _UNWRITABLE.search(literal):
        raise GrammarError(f"the character {found[0]!r} can't be written by a model; remove it")
    return tuple(map(ord, literal))
