"""Writes JSON strings: any text, a DFA's texts within length bounds, and keys other than an object's named ones."""

import functools
import itertools
import json
import re

from grammars.automata.automaton import ANY_TEXT, Automaton, TooLargeError
from grammars.automata.gbnf import automaton_rule, plainly
from grammars.automata.rulebook import Phrase, Rule, Rulebook, Symbol
from grammars.chars import EVERY, Chars, all_but, both, chars_of, holds
from grammars.gbnf.text import char_class, literal
from grammars.schema.budget import Languages
from grammars.schema.tree import String

_SHORT_ESCAPES = dict(zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True))
_ESCAPED: Chars = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))
_BEYOND_ASCII = all_but(((0, 0x7F),))
_HEX = "[0-9a-fA-F]"
_SURROGATE = re.compile("[\ud800-\udfff]")
_DEEPEST = 64  # llama.cpp allows 256 nested parentheses

# \u0080 and up. A surrogate comes only in a pair, which is one character.
_WIDE_ESCAPE = (
    f'"00" [89a-fA-F] {_HEX} | "0" [1-9a-fA-F] {_HEX}{{2}} | [1-9a-cA-CefEF] {_HEX}{{3}} | [dD] [0-7] {_HEX}{{2}}'
    f' | [dD] [89abAB] {_HEX}{{2}} "\\\\u" [dD] [c-fC-F] {_HEX}{{2}}'
)


def quoted(text: str) -> str:
    return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


class Strings:
    """A `tail` is what follows the opening quote, the closing one included."""

    def __init__(self, book: Rulebook, languages: Languages) -> None:
        self._book = book
        self._languages = languages
        #: Keys have their own DFA allowance, since at this stage they can't fall back on a residual keyword.
        self.key_languages = Languages()
        self._rules: dict[object, Rule] = {}

    def value(self, shape: String, hint: str) -> Rule:
        key = (shape.language, shape.low, shape.high)
        if key not in self._rules:
            plain = key == (ANY_TEXT, 0, None)
            rule = self._rules[key] = self._book.add("string" if plain else hint)
            rule.options.append(('"', *self._sized_tail(shape, rule)))
        return self._rules[key]

    def key_tail(self, keys: Automaton, named: frozenset[str], hint: str) -> Rule:
        """Keys of the language other than those `named`. Raises TooLargeError where that costs too much."""
        if (keys, named) not in self._rules:
            self._rules[keys, named] = self._key_tail(keys, named, hint)
        return self._rules[keys, named]

    def _key_tail(self, keys: Automaton, named: frozenset[str], hint: str) -> Rule:
        if keys is not ANY_TEXT:
            named = frozenset(filter(keys.accepts, named))
        if not named:
            return self._tail(keys, hint)
        if keys is ANY_TEXT:
            return self._other_than([name for name in sorted(named) if not _SURROGATE.search(name)], hint)
        languages = self.key_languages
        return self._tail(languages.both(keys, languages.outside(languages.of_words(named))), hint)

    def _sized_tail(self, shape: String, rule: Rule) -> tuple[Symbol, ...]:
        language, low, high = shape.language, shape.low, shape.high
        if high is not None and low > high:
            return (self._book.add("nothing"),)
        if len(language.edges) == 1 and language.edges[0] and (low or high is not None):
            char = self._char(language.edges[0][0][0])
            item = char if isinstance(char, Rule) else self._book.add(f"{rule.name}-char", (char,))
            return self._book.repeated(f"{rule.name}-chars", item, low, high), '"'
        for lengths in ((low, high), (low, None)):
            try:
                return (self._tail(self._languages.with_lengths(language, *lengths), f"{rule.name}-text"),)
            except TooLargeError:
                counts = frozenset(each for each in shape.origin if each.keyword.endswith("Length"))
                rule.residual = counts or shape.origin
        return (self._tail(language, f"{rule.name}-text"),)

    def _tail(self, language: Automaton, hint: str) -> Rule:
        if language not in self._rules:
            hint = "text" if language is ANY_TEXT else hint
            self._rules[language] = automaton_rule(self._book, hint, language, self._char, '"')
        return self._rules[language]

    def _char(self, chars: Chars) -> str | Phrase | Rule:
        """One character of the set, raw or escaped."""
        if not both(chars, _ESCAPED) and both(chars, _BEYOND_ASCII) != _BEYOND_ASCII:
            return plainly(chars)
        if chars not in self._rules:
            rule = self._rules[chars] = self._book.add("char" if chars == EVERY else "char-in")
            if raw := both(chars, all_but(_ESCAPED)):
                rule.options.append((plainly(raw),))
            rule.options.append(("\\", self._escape(chars)))
        return self._rules[chars]

    def _escape(self, chars: Chars) -> Rule:
        r"""What may follow a backslash. Free text gets every escape, and a narrower set only those that it needs.

        In a narrower set, printable ASCII has no \u form. Otherwise `"\u0061"` could pass as a key other than `"a"`.
        """
        wide = both(chars, _BEYOND_ASCII) == _BEYOND_ASCII
        key = ("escape", chars == EVERY, both(chars, _ESCAPED), wide, wide and holds(chars, ord("/")))
        if key not in self._rules:
            short = "".join(letter for char, letter in _SHORT_ESCAPES.items() if holds(chars, ord(char))) + "/" * key[4]
            options = [char_class(chars_of(short))] if short else []
            for high in range(8 if chars == EVERY else 2):
                if digits := "".join(f"{low:x}{low:X}" for low in range(16) if holds(chars, 16 * high + low)):
                    options.append(f'"u00{high}" {char_class(chars_of(digits))}')
            if chars == EVERY:
                options[1:] = [f'"u00" [0-7] {_HEX}']
            rule = self._rules[key] = self._book.add("escape", *((Phrase(option),) for option in options))
            if wide:
                rule.options.append(("u", self._wide_escape))
        return self._rules[key]

    @functools.cached_property
    def _wide_escape(self) -> Rule:
        return self._book.add("code-point", (Phrase(_WIDE_ESCAPE),))

    def _other_than(self, names: list[str], hint: str) -> Rule:
        """Any key but these names. It follows their trie, and is free text from the first character that leaves it."""
        rule = self._book.add(hint)
        uses: dict[Rule, None] = {}

        def node(group: list[str], at: int, deepest: int) -> str:
            if at == deepest:
                unwritten.append((group, at))
                return f"{rule.name}-{len(unwritten) - 1}"
            if len(group) == 1 and len(group[0]) > at:
                branches = [(group[0][at], group)]
            else:
                longer = (name for name in group if len(name) > at)
                branches = [(char, list(rest)) for char, rest in itertools.groupby(longer, lambda name: name[at])]
            leaving = self._leaving("".join([char for char, _ in branches]), not group or len(group[0]) > at)
            uses[leaving] = None
            options = [f"{_spelled(char)} {node(rest, at + 1, deepest)}" for char, rest in branches]
            return f"({' | '.join(options)} | {leaving.name})" if options else leaving.name

        unwritten = [(names, 0)]
        bodies = [node(group, at, at + _DEEPEST) for group, at in unwritten]
        rule.options.append((Phrase(bodies[0], tuple(uses)),))
        rule.lines = [f"{rule.name}-{number} ::= {body}" for number, body in enumerate(bodies) if number]
        return rule

    def _leaving(self, taken: str, may_end: bool) -> Rule:
        key = ("leaving", taken, may_end)
        if key not in self._rules:
            hint = f"not-{taken[:8]}" if taken.isascii() and taken.isalpha() else "other"
            rule = self._rules[key] = self._book.add(hint, *[('"',)] * may_end)
            others, text = all_but(chars_of(taken)), self._tail(ANY_TEXT, "text")
            rule.options.append((plainly(both(others, all_but(_ESCAPED))), text))
            rule.options.append(("\\", self._escape(others), text))
        return self._rules[key]


@functools.lru_cache(maxsize=1024)
def _spelled(char: str) -> str:
    return literal(quoted(char)[1:-1])
