"""Writes DFAs and lists of words as unambiguous GBNF."""

import itertools
import os.path
from collections.abc import Callable, Iterable

from grammars.automata.automaton import Automaton, Row
from grammars.automata.rulebook import Phrase, Rule, Rulebook
from grammars.chars import Chars
from grammars.gbnf.text import char_class, literal

#: Gives the GBNF for one character of a set: a literal (as a str), a class, or a rule.
Spelling = Callable[[Chars], str | Phrase | Rule]

_LONGEST_RUN = 999


def plainly(chars: Chars) -> str | Phrase:
    (low, high), *others = chars
    return chr(low) if low == high and not others else Phrase(char_class(chars))


def automaton_rule(book: Rulebook, hint: str, automaton: Automaton, spell: Spelling, end: str = "") -> Rule:
    """A rule for the DFA's texts, each followed by `end`. Each state gets a rule, unless it reads better inlined."""
    rule = book.add(hint)
    if automaton.is_empty:
        return rule
    edges, accepting = automaton.edges, automaton.accepting
    spelled = {chars: spell(chars) for chars in dict.fromkeys(chars for row in edges for chars, _ in row)}
    word_of = {chars: _word(symbol) for chars, symbol in spelled.items()}
    entries = [1] + [0] * (len(edges) - 1)
    for row in edges:
        for _, target in row:
            entries[target] += 1
    rule.loops = entries[0] > 1
    runs = _optional_runs(automaton, entries)
    named, known = [0], {0}
    ending = [literal(end)] if end else []

    def path(chars: Chars, state: int) -> str:
        if entries[state] == 1 and len(edges[state]) == 1 and not accepting[state]:
            steps = [chars]
            while entries[state] == 1 and len(edges[state]) == 1 and not accepting[state]:
                ((chars, state),) = edges[state]
                steps.append(chars)
            words = _series([spelled[step] for step in steps])
        else:
            words = [word_of[chars]]
        if not edges[state]:
            return " ".join(words + ending)
        if state not in known:
            known.add(state)
            named.append(state)
        return " ".join([*words, f"{rule.name}-{state}" if state else rule.name])

    bodies = []
    for state in named:
        run, length, last = runs.get(state) or ((), 0, state)
        options = [path(*edge) for edge in edges[last]] + (ending or ['""']) * accepting[last]
        body = " | ".join(options)
        if length:
            rest = "" if body == '""' else f" ({body})" if len(options) > 1 else f" {body}"
            body = word_of[run] + ("?" if length == 1 else f"{{0,{length}}}") + rest
        bodies.append(body)
    uses = tuple(symbol for symbol in spelled.values() if isinstance(symbol, Rule))
    rule.options.append((Phrase(bodies[0], uses),))
    rule.lines = [f"{rule.name}-{state} ::= {body}" for state, body in zip(named[1:], bodies[1:], strict=True)]
    return rule


def _optional_runs(automaton: Automaton, entries: list[int]) -> dict[int, tuple[Chars, int, int]]:
    """Finds chains of states that can be written as `class{0,n}`. Maps each start to (class, n, last state)."""
    runs: dict[int, tuple[Chars, int, int]] = {}
    for state in reversed(range(len(automaton.edges))):
        row = automaton.edges[state]
        for index, (chars, target) in enumerate(row):
            if entries[target] == 1 and automaton.accepting[target] == automaton.accepting[state]:
                others: Row = row[:index] + row[index + 1 :]
                run, length, last = runs.get(target) or (chars, 0, target)
                if run == chars and length < _LONGEST_RUN and automaton.edges[last] == others:
                    runs[state] = (chars, length + 1, last)
    return runs


def _word(symbol: str | Phrase | Rule) -> str:
    return literal(symbol) if isinstance(symbol, str) else symbol.name if isinstance(symbol, Rule) else symbol.text


def _series(symbols: list[str | Phrase | Rule]) -> list[str]:
    words = []
    for is_text, group in itertools.groupby(symbols, key=lambda symbol: isinstance(symbol, str)):
        if is_text:
            words.append(literal("".join(map(str, group))))
            continue
        for word, same in itertools.groupby(map(_word, group)):
            full, rest = divmod(len(list(same)), _LONGEST_RUN)
            words += [word if count == 1 else f"{word}{{{count}}}" for count in [_LONGEST_RUN] * full + [rest] if count]
    return words


def words_rule(book: Rulebook, hint: str, words: Iterable[str]) -> Rule:
    """A rule for exactly these texts. It is a trie, since the matcher would try flat alternatives one by one."""
    root = book.add(hint)
    unwritten = [(root, sorted(set(words)))]
    for rule, texts in unwritten:
        for _, branch in itertools.groupby(texts, key=lambda text: text[:1]):
            group = list(branch)
            if len(group) <= 3 and (len(group) == 1 or len(texts) <= 8):  # a few are more readable unfactored
                rule.options += [(text,) for text in group]
                continue
            shared = os.path.commonprefix(group)  # noqa: RUF071 # a prefix of characters, not of a path
            rest = book.add(root.name + "-rest")
            rule.options.append((shared, rest))
            unwritten.append((rest, [text[len(shared) :] for text in group]))
    return root
