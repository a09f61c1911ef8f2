"""Regular languages: patterns and number ranges as automata, and automata as GBNF."""

from grammars.automata.constraints import compile_choice, compile_regex

__all__ = ["compile_choice", "compile_regex"]
