"""Reads the second argument of `ask`: the constraint that it stands for, and how its answer becomes a value."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

import grammars
from grammars.wrappers import unwrapped
from thinkstrict.client.decimals import json_schema_of, with_quoted_decimals
from thinkstrict.errors import ArgumentError

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
_KINDS = "a type such as a pydantic model, a JSON schema as a dict, a compiled pattern or a grammars.Grammar"


class RefusedValueError(ValueError):
    """The answer follows its grammar, but a validator does not take it."""


@dataclass(frozen=True)
class AnswerType:
    fields: dict[str, Any] = field(default_factory=dict)  # of the request
    parse: Callable[[str], Any] = str  # may raise RefusedValueError
    adapter: TypeAdapter[Any] | None = None  # of a class, whose validators `parse` runs

    @property
    def json_schema(self) -> Any:
        return self.fields["response_format"]["json_schema"]["schema"] if "response_format" in self.fields else None


def answer_type(schema: object) -> AnswerType:
    match schema:
        case None:
            return AnswerType()
        case Mapping() | bool():
            return AnswerType(_json_fields(unwrapped(schema if isinstance(schema, bool) else dict(schema))), json.loads)
        case re.Pattern():
            return AnswerType({"regex": _with_flags(schema)}, functools.partial(_matched, schema))
        case grammars.Grammar():
            return AnswerType(_grammar_fields(schema), functools.partial(_checked, schema))
        case str() | list() | tuple() | set():
            advice = "for a pattern, use re.compile" if isinstance(schema, str) else "for options, use Literal[...]"
            raise ArgumentError(f"schema must be {_KINDS}, not a {type(schema).__name__}; {advice}", "schema")
        case type():
            return _class_schema(schema)
    return _type_schema(schema)


def validated(adapter: TypeAdapter[Any], answer: str) -> Any:
    try:
        return adapter.validate_json(with_quoted_decimals(adapter, answer))
    except ValidationError as error:
        faults = ("".join(f"/{step}" for step in each["loc"]) + f": {each['msg']}" for each in error.errors())
        reasons = "; ".join(each.removeprefix(": ") for each in faults)
        raise RefusedValueError(f"{error.title} refuses the answer: {reasons}") from error
    except Exception as error:  # the user's code may raise anything
        raise RefusedValueError(f"a validator failed on the answer: {error!r}") from error


def _json_fields(schema: object) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def _type_schema(kind: Any) -> AnswerType:
    try:
        adapter = kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)
        return AnswerType(_json_fields(json_schema_of(adapter)), functools.partial(validated, adapter), adapter)
    except Exception as error:  # building a schema runs the user's code
        cause = str(error).partition("\n")[0]
        raise ArgumentError(f"schema must be {_KINDS}, and {kind!r:.80} gives none: {cause}", "schema") from error


_class_schema: Callable[[type], AnswerType] = functools.lru_cache(maxsize=64)(_type_schema)


def _with_flags(pattern: re.Pattern[Any]) -> str:
    if not isinstance(pattern.pattern, str) or pattern.flags & re.VERBOSE:
        raise ArgumentError("schema: a pattern must be text, and compiled without re.VERBOSE", "schema")
    flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
    return f"(?{flags}){pattern.pattern}" if flags else pattern.pattern or "(?:)"


def _matched(pattern: re.Pattern[str], answer: str) -> str:
    """The grammar reads `\\W` and `\\D` as ECMA-262 does, which admits letters and digits outside ASCII."""
    if not pattern.fullmatch(answer):
        raise RefusedValueError(f"the answer does not match {pattern.pattern!r} as Python reads it; add re.ASCII")
    return answer


def _grammar_fields(grammar: grammars.Grammar) -> dict[str, Any]:
    """A grammar that came straight from a schema is sent as that schema, so that residual keywords are redrawn."""
    for check in grammar.checks[:1]:
        if grammars.compile_schema(schema := json.loads(check.schema)) == grammar:
            return _json_fields(schema)
    if not grammar.gbnf.strip():
        raise ArgumentError("schema: this Grammar is empty", "schema")
    return {"grammar": grammar.gbnf}


def _checked(grammar: grammars.Grammar, answer: str) -> str:
    if fault := grammars.find_fault(grammar, answer):
        raise RefusedValueError(f"the answer breaks `{fault.keyword}` at {fault.pointer!r}: {fault.message}")
    return answer
