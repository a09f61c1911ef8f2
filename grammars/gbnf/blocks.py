"""The text layout of a composed grammar, which lets it be composed again without parsing or renaming its rules.

The text is blocks of rules, with a blank line between them. The first block has `root`, the second is the one rule
`answer`, and nothing else refers to either. Every later block has a hash of its content in its rule names, so blocks
never clash and equal ones are kept once. A block that starts with a `value-` rule is a JSON value that is validated
against a schema afterwards.
"""

import hashlib
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from grammars.gbnf import facts
from grammars.gbnf.reader import Reader
from grammars.gbnf.rules import Body, Rules
from grammars.gbnf.writer import write
from grammars.grammar import Check, Grammar

_HEADER = "# Composed by thinkstrict\n"
_VALUE = "value-"
_UNNAMED = "\0"  # a placeholder for a block's digest; the writer escapes every other NUL
_NAME_OR_NOT = re.compile(
    r"""((?:"(?:[^"\\]++|\\.)*+"|\[(?:[^\]\\]++|\\.)*+\]|\#[^\r\n]*|\{[^}]*\}|[^A-Za-z0-9"\[#{-])*+)([A-Za-z0-9-]*)"""
)


@dataclass(frozen=True)
class Piece:
    """A grammar as alternatives to use in a rule, and the blocks that they refer to."""

    body: Body
    blocks: tuple[str, ...]

    @classmethod
    def of(cls, grammar: Grammar) -> "Piece":
        if is_composed(grammar):
            _, answer, *blocks = grammar.gbnf.rstrip("\n").split("\n\n")
            return cls(_read(answer).bodies["answer"], tuple(blocks))
        prefix = f"g{_digest(grammar.gbnf)}-"
        block = "".join(rest + (name and prefix + name) for rest, name in _NAME_OR_NOT.findall(grammar.gbnf))
        block = re.sub(r"\n\n+", "\n", block).strip()
        start = prefix + "root"
        if grammar.checks:
            value = f"{_VALUE}{'-'.join(_digest(check.schema) for check in grammar.checks)}-{start}"
            return cls([(value,)], (f"{value} ::= {start}\n{block}",))
        return cls([(start,)], (block,))

    def values(self) -> tuple[str, ...]:
        return tuple(block for block in self.blocks if block.startswith(_VALUE))


def is_composed(grammar: Grammar) -> bool:
    return grammar.gbnf.startswith(_HEADER)


def blank_rules() -> Rules:
    rules = Rules("")
    rules.owners["root"] = "root"
    return rules


def laid_out(rules: Rules, blocks: Iterable[str], head: str = "root ::= answer") -> str:
    """GBNF in which `answer` is the root of `rules`."""
    facts.drop_unused(rules)
    text = write(rules, _UNNAMED).removeprefix(_UNNAMED + "root")
    answer, _, own = text.replace(_UNNAMED, f"c{_digest(text)}-").strip("\n").partition("\n")
    return _HEADER + "\n\n".join(filter(None, dict.fromkeys([head, "answer" + answer, own, *blocks]))) + "\n"


def outline(grammar: Grammar) -> Rules:
    """The rules of a composed grammar's answer, under `root`. Each checked value is a name with no body."""
    blocks = [block for block in grammar.gbnf.split("\n\n")[1:] if not block.startswith(_VALUE)]
    return _read("root" + "\n".join(blocks).removeprefix("answer"))


def checks_of(value: str, checks: Iterable[Check]) -> list[Check]:
    """The checks that a `value-` rule stands for."""
    return [check for check in checks if _digest(check.schema) in value]


def _read(gbnf: str) -> Rules:
    """Parses our own GBNF with no work limit, since each part already passed the limit when it was compiled."""
    reader = Reader(gbnf)
    allowed, reader.rules.work_left = reader.rules.work_left, sys.maxsize
    rules = reader.read()
    rules.source, rules.work_left = "", allowed  # the user never sees this text, so no error may point into it
    return rules


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=6).hexdigest()
