"""Reads GBNF, and the EBNF and Lark dialects of other servers, into flat rules."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from grammars.chars import EVERY, encodable
from grammars.errors import GrammarError
from grammars.gbnf.characters import Misspelling, read_class, read_literal
from grammars.gbnf.rules import RULE_WORK, Alternative, Body, Rules, repeated

_NAME = r"(?:\w|-(?!>))++"
_SHARED = {
    "space": r"\s+|(?:#|//)[^\r\n]*",
    "name": _NAME,
    "literal": r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""",
    "regex": r"/(?:[^/\\\n]++|\\.)++/[a-z]*",
    "repeat": r"[*+?]|\{\s*+[0-9]*+\s*+(?:,\s*+[0-9]*+\s*+)?\}",
    "bar": r"\|",
}
_GBNF = {"head": rf"{_NAME}\s*+::=", "chars": r"\[(?:[^\]\\]++|\\.)*+\]|\.", "open": r"\((?!=)", "close": r"\)"}
_LARK = {
    "head": rf"[?!]?{_NAME}(?:\.[0-9]+)?\s*+:",
    "alias": r"->[ \t]*\w+",
    "span": r'"(?:[^"\\]|\\[^"]{1,9})"\.\."(?:[^"\\]|\\[^"]{1,9})"',
    "open": r"[(\[]",
    "close": r"[)\]]",
}
_GBNF_TOKEN, _LARK_TOKEN = (
    re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in (dialect | _SHARED).items()), re.DOTALL)
    for dialect in (_GBNF, _LARK)
)
_LARK_RULE = re.compile(r"^[ \t]*+[?!]?\w++[ \t]*+:", re.MULTILINE)

_TOKEN_ADVICE = (
    "token references are not supported: the grammar covers the answer only, and the thought before it is free. "
    "Write text in quotes, and a rule's name without angle brackets"
)
_MISTAKES = {
    "<": _TOKEN_ADVICE,
    "!<": _TOKEN_ADVICE,
    '"': "this literal is never closed; add the closing quote",
    "'": "this literal is never closed; add the closing quote",
    "[": "this class is never closed; add `]`",
    "{": "this is not a repeat; write {3}, {1,5} or {2,}, and put a literal brace in quotes",
    "(=": "a lookahead can't be enforced; remove it",
    "%": "Lark's directives are not supported; write imported terminals and ignored whitespace out as rules",
    ":": "a rule is defined as `name ::= ...`",
    "=": "a rule is defined as `name ::= ...`",
}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_TOKEN_WORK = 20
_REGEX_WORK = 50_000


@dataclass
class _Group:
    """A rule's body, or a bracket in it, that is still open."""

    offset: int
    closer: str = ""
    body: Body = field(default_factory=list)
    parts: list[Alternative] = field(default_factory=list)  # of the current alternative; a repeat applies to the last

    def end_alternative(self) -> Body:
        self.body.append(tuple(symbol for part in self.parts for symbol in part))
        self.parts = []
        return self.body


class Reader:
    """Parses a source into `rules`. A rule extends to the start of the next, so lines may break anywhere."""

    def __init__(self, source: str, regex_gbnf: Callable[[str], str] | None = None) -> None:
        self.rules = Rules(source)
        self.first_uses: dict[str, int] = {}
        self._regex_gbnf = regex_gbnf
        self._rule = ""
        self._open: list[_Group] = []

    def read(self) -> Rules:
        source = self.rules.source
        pattern = _LARK_TOKEN if "::=" not in source and _LARK_RULE.search(source) else _GBNF_TOKEN
        offset = 0
        while offset < len(source):
            token = pattern.match(source, offset)
            if token is None:
                raise self._stray(offset)
            if token.lastgroup not in ("space", "alias"):
                if not self._open and token.lastgroup != "head":
                    raise self.rules.error_at(offset, 'a grammar starts with a rule, such as `root ::= "yes" | "no"`')
                try:
                    getattr(self, f"_{token.lastgroup}_token")(token[0], offset)
                except Misspelling as mistake:
                    raise self.rules.error_at(offset + mistake.offset, mistake.cause) from None
                self.rules.spend(RULE_WORK if token.lastgroup == "head" else _TOKEN_WORK, self._rule)
            offset = token.end()
        self._end_rule()
        return self.rules

    def _stray(self, offset: int) -> GrammarError:
        found = self.rules.source[offset : offset + 2]
        cause = _MISTAKES.get(found) or _MISTAKES.get(found[0])
        return self.rules.error_at(offset, cause or f"{found[0]!r} has no meaning here; put text in quotes")

    def _end_rule(self) -> None:
        if not self._open:
            return
        group = self._open.pop()
        if group.closer:
            raise self.rules.error_at(group.offset, f"this bracket is never closed; add `{group.closer}`")
        body = group.end_alternative()
        if self.rules.bodies.setdefault(self._rule, body) != body:
            cause = f"rule `{self._rule[:80]}` is defined twice; join the two with `|`, or rename one"
            raise self.rules.error_at(group.offset, cause)

    def _head_token(self, text: str, offset: int) -> None:
        self._end_rule()
        self._rule = re.split(r"[\s.:]", text.lstrip("?!"), maxsplit=1)[0]
        self.rules.offsets.setdefault(self._rule, offset)
        self.rules.owners[self._rule] = self._rule
        self._open.append(_Group(offset))

    def _name_token(self, text: str, offset: int) -> None:
        self.first_uses.setdefault(text, offset)
        self._open[-1].parts.append((text,))

    def _literal_token(self, text: str, offset: int) -> None:
        self._open[-1].parts.append(tuple(read_literal(text)))

    def _chars_token(self, text: str, offset: int) -> None:
        ranges = EVERY if text == "." else read_class(text)
        single = len(ranges) == 1 and ranges[0][0] == ranges[0][1]
        self.rules.spend(_TOKEN_WORK * len(ranges), self._rule)
        self._open[-1].parts.append((ranges[0][0] if single else ranges,))

    def _span_token(self, text: str, offset: int) -> None:
        low, high = (read_literal(f'"{end}"') for end in text[1:-1].split('".."'))
        if len(low) != 1 or len(high) != 1 or high < low:
            raise Misspelling(0, 'a range runs from one character up to another, as in "a".."z"')
        self._open[-1].parts.append((encodable([(low[0], high[0])]),))

    def _regex_token(self, text: str, offset: int) -> None:
        pattern, _, flags = text[1:].rpartition("/")
        if flags or self._regex_gbnf is None:
            raise Misspelling(0, "a regex takes no flags here; spell them out, as in [Aa]")
        try:
            inner = Reader(self._regex_gbnf(pattern)).read()
        except GrammarError as error:
            raise Misspelling(0, str(error)) from None
        self.rules.spend(_REGEX_WORK + len(inner.source), self._rule)
        self._open[-1].parts.append((self.rules.adopt(self._rule, inner),))

    def _bar_token(self, text: str, offset: int) -> None:
        self._open[-1].end_alternative()

    def _open_token(self, text: str, offset: int) -> None:
        self._open.append(_Group(offset, ")" if text == "(" else "]"))

    def _close_token(self, text: str, offset: int) -> None:
        if self._open[-1].closer != text:
            raise Misspelling(0, f"this `{text}` closes nothing; remove it, or put it in quotes")
        body = self._open.pop().end_alternative()
        if text == "]":
            body.append(())
        self.rules.spend(len(body[0]), self._rule)
        self._open[-1].parts.append(body[0] if len(body) == 1 else (self.rules.group(self._rule, body),))

    def _repeat_token(self, text: str, offset: int) -> None:
        parts = self._open[-1].parts
        if not parts:
            raise Misspelling(0, f"`{text[0]}` has nothing before it to repeat; put it in quotes if it is text")
        low, high = _COUNTS.get(text) or _bounds(text)
        parts.append(repeated(self.rules.group(self._rule, [parts.pop()]), low, high))


def _bounds(braced: str) -> tuple[int, int | None]:
    counts = [count.strip() for count in braced[1:-1].split(",")]
    if not any(counts):
        raise Misspelling(0, _MISTAKES["{"])
    if max(map(len, counts)) > 100:
        raise Misspelling(0, "this count has over 100 digits; write {1,} for no upper bound")
    low, high = int(counts[0] or 0), int(counts[-1]) if counts[-1] else None
    if high is not None and high < low:
        raise Misspelling(0, f"this repeat runs backwards; write {{{high},{low}}}")
    return low, high
