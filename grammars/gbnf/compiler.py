"""Turns a user's grammar into GBNF that llama.cpp loads and matches safely, or refuses it."""

import contextlib
import difflib
import functools

from grammars.automata import compile_regex
from grammars.chars import encodable
from grammars.errors import GrammarError
from grammars.gbnf import facts
from grammars.gbnf.ambiguity import MAX_PARSES, Crowd, largest_crowd
from grammars.gbnf.factoring import factor, factor_across_rules
from grammars.gbnf.loading import flatten_chains, refuse_unloadable
from grammars.gbnf.reader import Reader
from grammars.gbnf.recursion import refuse_endless, remove_left_recursion
from grammars.gbnf.repeats import merge_repeats, remove_empty_rounds, rotate_repeats
from grammars.gbnf.rules import Repeat, Rules, Symbol
from grammars.gbnf.writer import write
from grammars.grammar import Grammar

MAX_CHARACTERS = 1_000_000

_SLOW_PARSES = 300
_SECOND_TRY_WORK = 2_000_000


@functools.lru_cache(maxsize=32)
def compile_gbnf(text: str) -> Grammar:
    """Compiles GBNF, EBNF or plain Lark to equivalent GBNF. Raises `GrammarError` with the line and column."""
    if len(text) > MAX_CHARACTERS:
        raise GrammarError(f"grammar: {len(text):,} characters are over the limit of {MAX_CHARACTERS:,}; shorten it")
    rules = _read(text.removeprefix("\ufeff"))
    facts.drop_unused(rules)
    unused = [f"`{name[:80]}`" for name in rules.offsets if name not in rules.bodies]
    notes = [f"grammar: unused rules have no effect: {', '.join(unused[:10])}"] if unused else []

    _keep_writable_characters(rules)
    refuse_endless(rules)
    remove_left_recursion(rules)
    remove_empty_rounds(rules)
    facts.drop_unused(rules)
    facts.leaves_first(rules, facts.nullable(rules))  # the passes below count on there being no left recursion
    merge_repeats(rules)
    crowd = _factor_and_measure(rules)
    if crowd.parses > MAX_PARSES:
        crowd = _reduce_ambiguity(rules, crowd)
    if crowd.parses > _SLOW_PARSES:
        notes.append(f"grammar: rule `{rules.owners[crowd.cause][:80]}` keeps many parses alive, so it may be slow")
    return Grammar(write(rules), notes=tuple(notes))


def _read(text: str) -> Rules:
    reader = Reader(text, lambda pattern: compile_regex(pattern).gbnf)
    rules = reader.read()
    for name, offset in reader.first_uses.items():
        if name not in rules.bodies:
            near = difflib.get_close_matches(name[:80], [known[:80] for known in rules.offsets][:1000], n=1)
            advice = f"did you mean `{near[0]}`?" if near else "define it, or put it in quotes if it is text"
            raise rules.error_at(offset, f"rule `{name[:80]}` is not defined; {advice}")
    if "root" not in rules.bodies:
        if "start" not in rules.bodies:
            raise rules.error_at(0, 'there is no rule named `root`; add one, such as `root ::= "yes" | "no"`')
        rules.bodies["root"] = [("start",)]
        rules.owners["root"] = "start"
    return rules


def _keep_writable_characters(rules: Rules) -> None:
    """Removes dead ends: NUL, which the matcher accepts in no token, and surrogates, which UTF-8 can't encode."""

    def writable(name: str, symbol: Symbol) -> Symbol:
        match symbol:
            case Repeat(item, low, high):
                kept = writable(name, item)
                return kept if isinstance(kept, Repeat) else Repeat(kept, low, high)
            case tuple() if ranges := encodable((max(low, 1), high) for low, high in symbol):
                return ranges
            case int() if symbol and not 0xD800 <= symbol <= 0xDFFF:
                return symbol
            case str():
                return symbol
        raise rules.refusal(name, "needs a character that can't be written (NUL, a surrogate, or none); remove it")

    for name, body in rules.bodies.items():
        rules.bodies[name] = [tuple(writable(name, symbol) for symbol in alternative) for alternative in body]


def _factor_and_measure(rules: Rules) -> Crowd:
    factor(rules)
    flatten_chains(rules)
    factor(rules)
    facts.drop_unused(rules)
    refuse_unloadable(rules)
    return largest_crowd(rules)


def _reduce_ambiguity(rules: Rules, crowd: Crowd) -> Crowd:
    """Tries the more invasive rewrites. If they don't help, the error describes the grammar before them."""
    rules.work_left = min(rules.work_left, _SECOND_TRY_WORK)
    with contextlib.suppress(GrammarError):
        rotate_repeats(rules)
        factor_across_rules(rules)
        if (after := _factor_and_measure(rules)).parses <= MAX_PARSES:
            return after
    where = f"after {crowd.text[:40]!r} in" if crowd.text else "at the start of"
    raise rules.refusal(
        crowd.cause,
        f"is too ambiguous: {where} `{rules.owners[crowd.start][:80]}`, over {MAX_PARSES:,} parses are alive at once; "
        "write what its alternatives have in common once, before they part",
    )
