"""Compiles the constraints on a plain-text answer: a regular expression, or a list of choices."""

import functools
from collections.abc import Sequence

from grammars.automata.automaton import Automaton, intersection
from grammars.automata.gbnf import automaton_rule, plainly, words_rule
from grammars.automata.pattern import pattern_of
from grammars.automata.rulebook import Rulebook, write_out
from grammars.automata.syntax import PatternError
from grammars.chars import all_but, chars_of
from grammars.errors import GrammarError
from grammars.grammar import Grammar

#: Any text without a NUL, which llama.cpp's matcher takes for the end of a token.
_WRITABLE = Automaton((((all_but(chars_of("\0")), 0),),), (True,))


@functools.lru_cache(maxsize=64)
def compile_regex(pattern: str) -> Grammar:
    """A grammar for the answers that match `pattern` from their first character to their last."""
    try:
        language = pattern_of(pattern, whole=True).language
    except PatternError as error:
        raise GrammarError(f"regex: {error}") from None
    if not language.exact:
        raise GrammarError("regex: it takes too many states to follow; lower its counted repeats, or use * or +")
    automaton = intersection(language.automaton, _WRITABLE)
    if automaton.is_empty or (language.low and not automaton.edges[0]):
        raise GrammarError("regex: no answer can match it; check its anchors, lookarounds and classes")
    book = Rulebook()
    if (language.low, language.high) == (0, None) or not automaton.edges[0]:
        start = automaton_rule(book, "text", automaton, plainly)
    else:
        ((chars, _),) = automaton.edges[0]
        start = book.repeated("text", book.add("char", (plainly(chars),)), language.low, language.high)
    return Grammar(write_out(start)[0])


def compile_choice(options: Sequence[str]) -> Grammar:
    """A grammar for exactly these answers."""
    if isinstance(options, str) or not options:
        raise GrammarError('choice: there is nothing to choose from; give a list such as ["yes", "no"]')
    for index, option in enumerate(options):
        if not isinstance(option, str):
            raise GrammarError(f"choice {index}: {option!r} is not text; put it in quotes", str(index))
        if not _WRITABLE.accepts(option):
            raise GrammarError(f"choice {index}: a NUL or a lone surrogate can't be generated; remove it", str(index))
    return Grammar(write_out(words_rule(Rulebook(), "choice", options))[0], options=tuple(dict.fromkeys(options)))
