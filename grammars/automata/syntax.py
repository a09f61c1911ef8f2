"""Parses an ECMA-262 regular expression, or its common Python spellings, into a small tree."""

import re
from dataclasses import dataclass

from grammars.automata.classes import LINE_BREAK, SHORTHANDS, in_either_case, unicode_property
from grammars.chars import EVERY, WORD, Chars, all_but, both, chars_of, merged


class PatternError(ValueError):
    """A pattern that is malformed, or that no automaton can match. The message says what to do."""


@dataclass(frozen=True)
class OneChar:
    chars: Chars


@dataclass(frozen=True)
class Series:
    parts: tuple["Regex", ...]


@dataclass(frozen=True)
class Choice:
    parts: tuple["Regex", ...]


@dataclass(frozen=True)
class Repeat:
    part: "Regex"
    low: int
    high: int | None


@dataclass(frozen=True)
class Look:
    part: "Regex"
    ahead: bool
    positive: bool


Regex = OneChar | Series | Choice | Repeat | Look

START = Look(OneChar(EVERY), ahead=False, positive=False)
END = Look(OneChar(EVERY), ahead=True, positive=False)


def _word_edge(*, present: bool) -> Regex:
    word = OneChar(WORD)
    sides = ((Look(word, False, before), Look(word, True, before != present)) for before in (True, False))
    return Choice(tuple(Series(pair) for pair in sides))


_ASSERTIONS = {"A": START, "Z": END, "z": END, "b": _word_edge(present=True), "B": _word_edge(present=False)}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "b": "\b"}
_SIMPLE_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_MAX_DEPTH = 60

_REPEAT = re.compile(r"[*+?]|\{([0-9]{1,18})(,([0-9]{0,18}))?\}|\{,([0-9]{1,18})\}")
_LOOK = re.compile(r"\?(<?)([=!])")
_NAME = re.compile(r"\?P?<[^\W\d][\w$]*>")
_FLAGS = re.compile(r"\?([imsu]*)(?:-([ims]+))?([:)])")
_BACK_REFERENCE = re.compile(r"\\[1-9][0-9]*|\\k<\w+>|\(\?P=\w+\)")
_PROPERTY = re.compile(r"([pP])(?:\{([^}]*)\}|([A-Z]))")
_PAIR = re.compile(r"u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
_HEX = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|[ux]\{([0-9a-fA-F]{1,6})\}")
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_CONTROL_LETTER = re.compile(r"c([A-Za-z])")


def parse(pattern: str) -> Regex:
    parser = _Parser(pattern)
    tree = parser.choice(0)
    if parser.at < len(pattern):
        raise parser.error("this ) closes nothing", r"write \) for the character")
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.flags: frozenset[str] = frozenset()

    def error(self, cause: str, advice: str, at: int | None = None) -> PatternError:
        return PatternError(f"{cause} (character {(self.at if at is None else at) + 1}); {advice}")

    def skip(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self.text, self.at):
            self.at = found.end()
        return found

    def choice(self, depth: int) -> Regex:
        if depth > _MAX_DEPTH:
            raise self.error(f"groups are nested over {_MAX_DEPTH} deep", "flatten them")
        options = [self.series(depth)]
        while self.skip("|"):
            options.append(self.series(depth))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def series(self, depth: int) -> Regex:
        parts: list[Regex] = []
        while self.at < len(self.text) and self.text[self.at] not in "|)":
            part = self.repeated(self.atom(depth))
            parts += part.parts if isinstance(part, Series) else [part]
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def repeated(self, part: Regex) -> Regex:
        if not (found := self.take(_REPEAT)):
            return part
        low, high = _SIMPLE_REPEATS.get(found[0]) or _counted(found)
        if high is not None and high < low:
            raise self.error(f"{found[0]} counts downwards", "put the smaller number first", found.start())
        if not self.skip("?") and self.skip("+"):  # laziness changes which match is found, not whether one is
            raise self.error("a possessive repeat can't be generated", "drop the last +", self.at - 1)
        return Repeat(part, low, high)

    def atom(self, depth: int) -> Regex:
        if found := self.take(_BACK_REFERENCE):
            raise PatternError(f"a back-reference ({found[0]}) can't be generated; write the alternatives out")
        if found := _REPEAT.match(self.text, self.at):
            raise self.error(f"{found[0]} has nothing to repeat", "put a backslash before it to mean the character")
        char = self.text[self.at]
        self.at += 1
        if char == "(":
            return self.group(depth)
        if char == "[":
            return OneChar(self.bracket())
        if char == ".":
            return OneChar(EVERY if "s" in self.flags else all_but(LINE_BREAK))
        if char in "^$":
            return Look(OneChar(all_but(LINE_BREAK) if "m" in self.flags else EVERY), char == "$", positive=False)
        if char == "\\" and (assertion := _ASSERTIONS.get(self.text[self.at : self.at + 1])):
            self.at += 1
            return assertion
        return OneChar(self.folded(self.escape() if char == "\\" else chars_of(char)))

    def folded(self, chars: Chars) -> Chars:
        return both(EVERY, in_either_case(chars) if "i" in self.flags else chars)

    def group(self, depth: int) -> Regex:
        opened, outer_flags = self.at - 1, self.flags
        look = self.take(_LOOK)
        if not look and (flags := self.take(_FLAGS)):
            self.flags = (self.flags | set(flags[1])) - set(flags[2] or "")
            if flags[3] == ")":
                return Series(())
        elif not look and not self.take(_NAME) and self.skip("?"):
            raise self.error("this kind of group is not ECMA-262", "use (?:…), a named group or a lookaround", opened)
        inner = self.choice(depth + 1)
        if not self.skip(")"):
            raise self.error("this ( is never closed", r"add ), or write \( for the character", opened)
        self.flags = outer_flags
        return Look(inner, ahead=not look[1], positive=look[2] == "=") if look else inner

    def bracket(self) -> Chars:
        opened = self.at - 1
        negated = self.skip("^")
        ranges: list[tuple[int, int]] = []
        while not self.skip("]"):
            first = self.member(opened)
            if self.text.startswith("-]", self.at) or not self.skip("-"):
                ranges += first
                continue
            last = self.member(opened)
            if not (_is_single(first) and _is_single(last)):  # as in [\w-.], where the dash is a literal
                ranges += first + last + chars_of("-")
            elif first > last:
                raise self.error("this range runs backwards", "swap its ends, or put the - last", self.at - 1)
            else:
                ranges.append((first[0][0], last[0][0]))
        chars = self.folded(merged(ranges))
        return all_but(chars) if negated else chars

    def member(self, opened: int) -> Chars:
        if self.at == len(self.text):
            raise self.error("this [ is never closed", r"add ], or write \[ for the character", opened)
        self.at += 1
        return self.escape() if self.text[self.at - 1] == "\\" else chars_of(self.text[self.at - 1])

    def escape(self) -> Chars:
        if self.at == len(self.text):
            raise self.error("the pattern ends in a backslash", "double it to mean the character", self.at - 1)
        if found := self.take(_PROPERTY):
            if (chars := unicode_property(found[2] or found[3] or "")) is None:
                raise self.error(f"\\{found[0]} is no Unicode property", r"name one such as \p{L}", found.start())
            return chars if found[1] == "p" else all_but(chars)
        if (code := self.code_point()) is not None:
            return ((code, code),)
        char = self.text[self.at]
        self.at += 1
        return SHORTHANDS.get(char) or chars_of(_CONTROLS.get(char, char))

    def code_point(self) -> int | None:
        if found := self.take(_PAIR):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self.take(_HEX):
            return int(next(filter(None, found.groups())), 16)
        if found := self.take(_OCTAL):
            return int(found[0], 8)
        if found := self.take(_CONTROL_LETTER):
            return ord(found[1]) % 32
        return None


def _counted(found: re.Match[str]) -> tuple[int, int | None]:
    if found[4]:
        return 0, int(found[4])
    if not found[2]:
        return int(found[1]), int(found[1])
    return int(found[1]), int(found[3]) if found[3] else None


def _is_single(chars: Chars) -> bool:
    return len(chars) == 1 and chars[0][0] == chars[0][1]
