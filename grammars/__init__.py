"""Compiles a constraint (a JSON schema, regex, choice, GBNF or structural tag) into GBNF for llama.cpp.

Names are imported on first use, so that a command which compiles nothing does not load the schema libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from grammars.errors import GrammarError
from grammars.grammar import Fault, Grammar, Residual

__all__ = [
    "Fault",
    "Grammar",
    "GrammarError",
    "Residual",
    "compile_choice",
    "compile_gbnf",
    "compile_regex",
    "compile_schema",
    "compile_structural_tag",
    "find_fault",
    "lazy_root",
]

if TYPE_CHECKING:
    from grammars.automata import compile_choice, compile_regex
    from grammars.faults import find_fault
    from grammars.gbnf.compiler import compile_gbnf
    from grammars.lazy import lazy_root
    from grammars.schema import compile_schema
    from grammars.tags import compile_structural_tag
else:
    _MODULES = {
        "compile_choice": "automata",
        "compile_gbnf": "gbnf.compiler",
        "compile_regex": "automata",
        "compile_schema": "schema",
        "compile_structural_tag": "tags",
        "find_fault": "faults",
        "lazy_root": "lazy",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
