"""Random grammars, judged by llama.cpp's matcher against their language as worked out here from the definition."""

import contextlib
import random

import pytest

from grammars import GrammarError, compile_gbnf
from grammars.gbnf import compiler
from tests.vocabularies import matcher

LONGEST = 4
NAMES = ["root", "one_more", "last"]
LEAVES = {'"a"': {"a"}, '"b"': {"b"}, '"ab"': {"ab"}, '""': {""}, "[ab]": {"a", "b"}, "[b-c]": {"b", "c"}}
COUNTS = {"*": (0, 9), "+": (1, 9), "?": (0, 1), "{2}": (2, 2), "{0,2}": (0, 2), "{2,3}": (2, 3), "{2,}": (2, 9)}


def joined(lefts, rights):
    return {left + right for left in lefts for right in rights if len(left) + len(right) <= LONGEST}


def expression(rng, depth):
    """Its GBNF, and a function from each rule's short texts to its own."""
    kind = rng.choice(["leaf", "leaf", "name", "then", "then", "or", "or", "repeat"][: 8 if depth else 3])
    if kind == "leaf":
        leaf = rng.choice(list(LEAVES))
        return leaf, lambda known: LEAVES[leaf]
    if kind == "name":
        name = rng.choice(NAMES)
        return name, lambda known: known[name]
    left, lefts = expression(rng, depth - 1)
    right, rights = expression(rng, depth - 1)
    if kind == "then":
        return f"{left} {right}", lambda known: joined(lefts(known), rights(known))
    if kind == "or":
        return f"({left} | {right})", lambda known: lefts(known) | rights(known)
    sign = rng.choice(list(COUNTS))

    def rounds(known):
        one, powers = lefts(known), [{""}]
        for _ in range(COUNTS[sign][1]):
            powers.append(joined(powers[-1], one))
        return set().union(*powers[COUNTS[sign][0] :])

    return f"({left}){sign}", rounds


def random_grammar(rng):
    rules = {name: [expression(rng, rng.randint(1, 3)) for _ in range(rng.randint(1, 3))] for name in NAMES}
    source = "\n".join(f"{name} ::= {' | '.join(text for text, _ in body)}" for name, body in rules.items())
    return source, rules


def language(rules):
    known, before = {name: set() for name in NAMES}, None
    while known != before:
        before = known
        known = {name: set().union(*(texts(before) for _, texts in body)) for name, body in rules.items()}
    return known["root"]


def admitted(gbnf):
    found, waiting = set(), [("", matcher(gbnf))]
    while waiting:
        text, position = waiting.pop()
        following = position.next_bytes()
        if position.can_end():
            found.add(text)
        else:
            assert following, f"a dead end after {text!r}"
        for byte in following if len(text) < LONGEST else b"":
            further = position.clone()
            further.feed(bytes([byte]))
            waiting.append((text + chr(byte), further))
    return found


@pytest.fixture(params=["as needed", "every repair"])
def compiled(request, monkeypatch):
    """Small grammars seldom need the deeper repairs, so the second round lowers the limits that call for them."""
    monkeypatch.setattr("grammars.gbnf.ambiguity._WORK", 3000)
    monkeypatch.setattr("grammars.gbnf.compiler._SECOND_TRY_WORK", 20_000)
    if request.param == "every repair":
        monkeypatch.setattr("grammars.gbnf.loading._FLATTEN_DEPTH", 5)
        monkeypatch.setattr("grammars.gbnf.compiler.MAX_PARSES", 6)
    return compiler.compile_gbnf.__wrapped__


def test_whatever_passes_loads_and_keeps_its_language(compiled):
    passed = 0
    for seed in range(120):
        source, rules = random_grammar(random.Random(seed))
        try:
            gbnf = compiled(source).gbnf
        except GrammarError:
            continue
        passed += 1
        assert admitted(gbnf) == language(rules), source
    assert passed > 30


def test_damaged_text_is_refused_or_loads(monkeypatch):
    monkeypatch.setattr("grammars.gbnf.ambiguity._WORK", 1000)
    scraps = [*"\"'[]()|*+?{},\\^-.<>!#/:=\n\r\0 é\ud800", "::=", "\\x", "\\u00", "{99999999999}", "root", "{0}"]
    loaded = 0
    for seed in range(1000):
        rng = random.Random(seed)
        source = random_grammar(rng)[0]
        if seed % 4 == 0:
            source = source.replace("::=", ":")
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(source))
            source = source[:at] + rng.choice(scraps) + source[at + rng.randint(0, 2) :]
        with contextlib.suppress(GrammarError):
            position = matcher(compile_gbnf.__wrapped__(source).gbnf)
            assert position.can_end() or position.next_bytes(), source
            loaded += 1
    assert loaded > 30
