"""JSON Schema to GBNF, in three passes (read, normalise, emit), and the check of a finished answer."""

from grammars.schema.compiler import Freedom, compile_for_engine, compile_schema
from grammars.schema.formats import FORMAT_HINTS
from grammars.schema.validate import find_partial_fault, find_value_fault

__all__ = ["FORMAT_HINTS", "Freedom", "compile_for_engine", "compile_schema", "find_partial_fault", "find_value_fault"]
