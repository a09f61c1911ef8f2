"""Writes a Lark grammar that has no recursion as one regular expression, so that it can bind a JSON string."""

import json
import re

from grammars.errors import GrammarError

_LONGEST = 1 << 16
_COMMON = {
    "DIGIT": "[0-9]",
    "HEXDIGIT": "[0-9a-fA-F]",
    "INT": "[0-9]+",
    "SIGNED_INT": "[+-]?[0-9]+",
    "NUMBER": r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
    "LETTER": "[a-zA-Z]",
    "WORD": "[a-zA-Z]+",
    "CNAME": "[_a-zA-Z][_a-zA-Z0-9]*",
    "WS_INLINE": r"[ \t]+",
    "WS": r"[ \t\f\r\n]+",
    "CR": r"\r",
    "LF": r"\n",
    "NEWLINE": r"(?:\r?\n)+",
}
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_TOKEN = re.compile(
    rf"""(?P<skip>\s+|//[^\n]*|\#[^\n]*|->\s*\w+|%import\s+common\b[.\w]*(?:\s*\([\w,\s]*\))?(?=[ \t]*(?:\n|$)))
    |[?!]?(?P<head>\w+)(?:\.-?\d+)?[ \t]*:
    |(?P<range>{_STRING}\s*\.\.\s*{_STRING})|(?P<string>{_STRING})(?!\w)|/(?P<regex>(?:[^/\\\n]|\\.)+)/(?!\w)
    |(?P<name>\w+)|~\s*(?P<times>\d+(?:\s*\.\.\s*\d+)?)|(?P<mark>[()\[\]|?*+])|(?P<other>[^\n]*)""",
    re.VERBOSE,
)
_MARKS = {"(": "(?:", "[": "(?:", "]": ")?"}


def lark_to_regex(source: str) -> str:
    """Raises `GrammarError` for recursion, `%ignore`, flags and templates."""
    rules: dict[str, list[re.Match[str]]] = {}
    body = None
    for token in _TOKEN.finditer(source):
        if token["head"]:
            body = rules[token["head"]] = []
        elif token["other"] or (body is None and token[0] and not token["skip"]):
            raise GrammarError(f"{token[0][:40]!r} is not supported")
        elif body is not None and token[0] and not token["skip"]:
            body.append(token)
    written = {name: f"(?:{pattern})" for name, pattern in _COMMON.items() if name not in rules}

    def expand(name: str, within: tuple[str, ...]) -> str:
        if name not in written:
            if name in within or name not in rules or len(within) > 100:
                raise GrammarError(f"the rule {name} is {'recursive' if name in rules else 'not defined'}")
            parts = []
            for each in rules[name]:
                parts.append(expand(each["name"], (*within, name)) if each["name"] else _piece(each))
            if sum(map(len, parts)) > _LONGEST:
                raise GrammarError(f"the rule {name} is too large")
            written[name] = f"(?:{''.join(parts)})"
        return written[name]

    return expand("start", ())


def _piece(token: re.Match[str]) -> str:
    if token["range"]:
        return "[{}-{}]".format(*map(_literal, re.findall(_STRING, token["range"])))
    if token["times"]:
        return "{" + ",".join(re.findall(r"\d+", token["times"])) + "}"
    if token["mark"]:
        return _MARKS.get(token["mark"], token["mark"])
    return f"(?:{token['regex'] or _literal(token['string'])})"


def _literal(quoted: str) -> str:
    try:
        text: str = json.loads(quoted, strict=False)
    except ValueError:
        raise GrammarError(f"the escape in {quoted[:40]} is not supported") from None
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)
