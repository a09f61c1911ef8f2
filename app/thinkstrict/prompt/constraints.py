"""Compiles a request's constraint and tools into one grammar."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import grammars
from grammars import Grammar, compose
from grammars.schema import Freedom, compile_for_engine
from grammars.schema.examples import refuse_example
from grammars.tags import compile_tag
from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Constraint, ConstraintKind, Tool, Tools
from thinkstrict.prompt.calls import Calling

_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


@dataclass(frozen=True)
class JsonOptions:
    whitespace: str
    freedom: Freedom | None = None  # None gives GBNF that any llama.cpp can use

    def compile(self, schema: Any, whitespace: str | None = None) -> Grammar:
        if self.freedom is None:
            return grammars.compile_schema(schema, whitespace=whitespace or self.whitespace)
        return compile_for_engine(schema, whitespace or self.whitespace, self.freedom)


_COMPILERS: dict[ConstraintKind, Callable[[Any, JsonOptions], Grammar]] = {
    "json_schema": lambda schema, options: options.compile(schema),
    "json_object": lambda _, options: options.compile({"type": "object"}),
    "regex": lambda pattern, _: grammars.compile_regex(pattern),
    "choice": lambda choices, _: grammars.compile_choice(choices),
    "grammar": lambda gbnf, _: grammars.compile_gbnf(gbnf),
    "structural_tag": lambda tags, options: compile_tag(tags, options.whitespace, options.compile),
}


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def compile_constraint(constraint: Constraint, options: JsonOptions) -> Grammar:
    with _naming(constraint.origin):
        return _COMPILERS[constraint.kind](constraint.value, options)


def compile_calls(tools: Tools, calling: Calling, answer: Grammar | None, options: JsonOptions) -> Grammar:
    """A grammar for tool calls or, unless a call is required, an answer. With no constraint, that is free text."""
    format = calling.format
    options = replace(options, whitespace="fixed") if format.parameters else options  # as they are translated
    arguments = {tool.name: _arguments(tool, options) for tool in tools.shown if tool.name in tools.callable}

    def call(*, is_first: bool) -> Grammar:
        return compose.either(
            *(
                compose.tagged(opening, each, "")
                for name, each in arguments.items()
                for opening in format.openings(name, is_first=is_first)
            )
        )

    with _naming("tools"):
        more = [compose.repeated(call(is_first=False), 0, None)] if tools.parallel and format.join else []
        # A line break after a call must not commit the model to another.
        tail = compose.either(compose.text(format.tail), compose.text(format.tail + "\n"))
        calls = compose.sequence(call(is_first=True), *more, tail if more else compose.text(format.tail))
        if tools.required:
            return calls
        if calling.after_prose:
            return compose.triggered([format.trigger], [calls], stop_after_first=True)
        answer = answer or compose.free_text([format.trigger])
        return compose.either(calls, compose.tagged(calling.answer_open, answer, "") if calling.answer_open else answer)


def _arguments(tool: Tool, options: JsonOptions) -> Grammar:
    schema = dict(tool.parameters or _NO_PARAMETERS)
    kinds = schema.get("type", "object")
    with _naming(f"tool {tool.name}", "tools"):
        refuse_example(schema)  # the type that is added below would make it a schema
        if kinds != "object" and not (isinstance(kinds, list) and "object" in kinds):
            raise grammars.GrammarError(f"its parameters must be an object's schema, and have the type {dump(kinds)}")
        grammar = options.compile(schema | {"type": "object"})
    return replace(grammar, notes=tuple(f"tool {tool.name}: {note}" for note in grammar.notes))


@contextmanager
def _naming(origin: str, param: str | None = None) -> Iterator[None]:
    try:
        yield
    except grammars.GrammarError as error:
        raise RequestError(f"{origin}: {error}", param or origin) from None
