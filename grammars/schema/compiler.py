"""Runs the three passes over a schema, within a bound on the work."""

import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

from grammars.automata.automaton import TooLargeError
from grammars.automata.rulebook import write_out
from grammars.automata.syntax import PatternError
from grammars.errors import GrammarError
from grammars.grammar import Check, Grammar, Residual
from grammars.schema.algebra import Algebra
from grammars.schema.budget import Budget, Languages, OverBudgetError
from grammars.schema.drafts import Document, Node, Schema
from grammars.schema.emit.values import Emitter
from grammars.schema.emptiness import Emptiness
from grammars.schema.narrow import narrowed_shapes
from grammars.schema.normalise import Normaliser
from grammars.schema.places import below, refusal
from grammars.schema.read import Reader
from grammars.schema.tree import Terms

#: Each attempt's (most shapes that a keyword may split a shape into, allowance, ceiling). The second attempt takes no
#: complements.
_TRIES = ((96, 80_000, 140_000), (1, 0, 100_000))
_ROUGH_LIMIT = 4


def compile_schema(schema: Mapping[str, Any] | bool, extra_keys: bool = False, whitespace: str = "fixed") -> Grammar:
    """A grammar for the JSON texts that are valid under `schema`, or a GrammarError that says where and why not.

    Without `extra_keys`, an object that has `properties` gets no other keys unless the schema asks for them.
    `whitespace` is "fixed", as `json.dumps` lays text out, or "flexible".
    """
    if whitespace not in ("fixed", "flexible"):
        raise GrammarError(f'whitespace must be "fixed" or "flexible", not {whitespace!r}')
    try:
        return _compiled(_as_text(schema), bool(extra_keys), whitespace == "flexible")
    except PatternError as error:  # an error that appears only when the pattern's automaton is built
        raise refusal("#", f"in a pattern, {error}") from None
    except RecursionError:
        raise refusal("#", "it is nested too deeply; move the inner schemas into $defs") from None


def _as_text(schema: object) -> str:
    try:
        return json.dumps(schema)
    except (TypeError, ValueError) as error:
        raise refusal("#", f"it is not JSON ({error}); pass plain dicts, lists and scalars") from None


@functools.lru_cache(maxsize=96)
def _compiled(text: str, extra_keys: bool, flexible: bool) -> Grammar:
    document = Document(text)
    languages = Languages()
    for limit, allowance, ceiling in _TRIES:
        try:
            gbnf, residual = _attempt(
                document, Algebra(Terms(), languages, Budget(allowance, ceiling)), limit, extra_keys, flexible
            )
        except (OverBudgetError, TooLargeError):
            continue
        return Grammar(gbnf, residual, tuple(document.notes), (Check(text),))
    raise refusal("#", "it is too large to compile; split it up, or remove the parts that this answer does not need")


def _attempt(
    document: Document, algebra: Algebra, limit: int, extra_keys: bool, flexible: bool
) -> tuple[str, tuple[Residual, ...]]:
    reader = Reader(algebra.terms, algebra.languages)
    emptiness = Emptiness(algebra, Normaliser(algebra, min(limit, _ROUGH_LIMIT)).shapes)
    normaliser = Normaliser(algebra, limit, emptiness)
    root = reader.reference(document.root)
    if not extra_keys:
        narrowed = functools.partial(narrowed_shapes, normaliser)
        start = Emitter(algebra, emptiness, narrowed, flexible=flexible).emit(root)
    if extra_keys or not start.options:
        emitter = Emitter(algebra, emptiness, normaliser.shapes, flexible=flexible)
        if not (start := emitter.emit(root)).options:
            pointer = _innermost(document.root.schema, "#", lambda each: not emitter.emit(reader.read(each)).options)
            advice = "look for keywords that contradict each other, or for required recursion with no way out"
            raise refusal(pointer, f"no value satisfies it; {advice}")
    gbnf, residual = write_out(start)
    return gbnf, tuple(sorted(residual, key=lambda each: (each.pointer, each.keyword)))


def _innermost(schema: Schema, pointer: str, is_empty: Callable[[Schema], bool]) -> str:
    """A pointer to the cause of an unsatisfiable schema: its deepest required part that is unsatisfiable too."""
    seen = set()
    while isinstance(schema, Node) and id(schema) not in seen:
        seen.add(id(schema))
        properties = schema.get("properties", {})
        parts = [
            (properties[name], below(f"{pointer}/properties", name))
            for name in schema.get("required", ())
            if name in properties
        ]
        parts += [(each, f"{pointer}/allOf/{index}") for index, each in enumerate(schema.get("allOf", ()))]
        if "items" in schema and schema.get("minItems"):
            parts.append((schema["items"], f"{pointer}/items"))
        if "$ref" in schema:
            parts.append((schema["$ref"].schema, schema["$ref"].pointer))
        schema, pointer = next((part for part in parts if is_empty(part[0])), (schema, pointer))
    return pointer
