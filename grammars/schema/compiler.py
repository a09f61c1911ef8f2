"""Runs the three passes over a schema, within a bound on the work."""

import functools
import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from grammars.automata.automaton import TooLargeError
from grammars.automata.rulebook import Rule, write_out
from grammars.automata.syntax import PatternError
from grammars.cursor import below
from grammars.errors import GrammarError
from grammars.grammar import Check, Grammar, Residual
from grammars.schema.algebra import Algebra
from grammars.schema.budget import Budget, Languages, OverBudgetError
from grammars.schema.drafts import Document, Node, Schema
from grammars.schema.emit.context import KeyOrders
from grammars.schema.emit.nodes import ShapesOf, can_omit_nulls, describe, with_null_for_absent, without_omissions
from grammars.schema.emit.values import Emitter
from grammars.schema.emptiness import Emptiness
from grammars.schema.narrow import narrowed_shapes
from grammars.schema.normalise import Normaliser
from grammars.schema.places import refusal
from grammars.schema.read import Reader
from grammars.schema.tree import Terms
from grammars.subschemas import Nodes

#: Each attempt's (most shapes that a keyword may split a shape into, allowance, ceiling). The second attempt takes no
#: complements.
_TRIES = ((96, 80_000, 140_000), (1, 0, 100_000))
_ROUGH_LIMIT = 4
_DECLARED_ORDER = "the schema is so large that keys must be written in the declared order, so a skipped key is lost"


def compile_schema(schema: Mapping[str, Any] | bool, extra_keys: bool = False, whitespace: str = "fixed") -> Grammar:
    """A grammar for the JSON texts that are valid under `schema`, or a GrammarError that says where and why not.

    Without `extra_keys`, an object that has `properties` gets no other keys unless the schema asks for them.
    `whitespace` is "fixed", as `json.dumps` lays text out, or "flexible".
    """
    return _compile(schema, bool(extra_keys), whitespace, None)


class Freedom(NamedTuple):
    """What the engine's grammar allows beyond the schema's own, besides an optional key coming out of turn."""

    key_orders: KeyOrders = ()  # those in which a prefill has begun its objects
    null_for_absent: bool = False  # null for an optional key that can't be null


def compile_for_engine(schema: Mapping[str, Any] | bool, whitespace: str, freedom: Freedom) -> Grammar:
    """As `compile_schema`, but a key that the model skipped may come later.

    This GBNF lets an optional key repeat, so it needs an engine that guards against that. From the check's `nodes` the
    engine then restores the declared order, and drops the nulls that stand for absent keys.
    """
    return _compile(schema, False, whitespace, freedom)


def _compile(schema: object, extra_keys: bool, whitespace: str, freedom: Freedom | None) -> Grammar:
    if whitespace not in ("fixed", "flexible"):
        raise GrammarError(f'whitespace must be "fixed" or "flexible", not {whitespace!r}')
    try:
        return _compiled(_as_text(schema), extra_keys, whitespace == "flexible", freedom)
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
def _compiled(text: str, extra_keys: bool, flexible: bool, freedom: Freedom | None) -> Grammar:
    document = Document(text)
    languages = Languages()
    # If free key order is what makes a schema too large, it keeps the declared order and a note says so.
    for (limit, allowance, ceiling), granted in itertools.product(_TRIES, dict.fromkeys([freedom, None])):
        algebra = Algebra(Terms(), languages, Budget(allowance, ceiling))
        try:
            gbnf, residual, nodes = _attempt(document, algebra, limit, extra_keys, flexible, granted)
        except (OverBudgetError, TooLargeError):
            continue
        notes = (*document.notes, *[_DECLARED_ORDER] * (granted != freedom))
        return Grammar(gbnf, residual, notes, (Check(text, nodes),), nodes[0].options if nodes else ())
    raise refusal("#", "it is too large to compile; split it up, or remove the parts that this answer does not need")


def _attempt(
    document: Document, algebra: Algebra, limit: int, extra_keys: bool, flexible: bool, freedom: Freedom | None
) -> tuple[str, tuple[Residual, ...], Nodes]:
    reader = Reader(algebra.terms, algebra.languages)
    emptiness = Emptiness(algebra, Normaliser(algebra, min(limit, _ROUGH_LIMIT)).shapes)
    normaliser = Normaliser(algebra, limit, emptiness)
    root = reader.reference(document.root)

    def emit(shapes_of: ShapesOf) -> tuple[Emitter, Rule, Nodes]:
        nodes: Nodes = ()
        if freedom:
            nodes = describe(root, shapes_of := functools.cache(shapes_of), algebra.terms)
            if freedom.null_for_absent and can_omit_nulls(nodes):
                shapes_of = with_null_for_absent(shapes_of)
            else:
                nodes = without_omissions(nodes)
        emitter = Emitter(algebra, emptiness, shapes_of, flexible=flexible, key_orders=freedom and freedom.key_orders)
        return emitter, emitter.emit(root), nodes

    if not extra_keys:
        emitter, start, nodes = emit(functools.partial(narrowed_shapes, normaliser))
    if extra_keys or not start.options:
        emitter, start, nodes = emit(normaliser.shapes)
    if not start.options:
        pointer = _innermost(document.root.schema, "#", lambda each: not emitter.emit(reader.read(each)).options)
        advice = "look for keywords that contradict each other, or for required recursion with no way out"
        raise refusal(pointer, f"no value satisfies it; {advice}")
    gbnf, residual = write_out(start)
    return gbnf, tuple(sorted(residual, key=lambda each: (each.pointer, each.keyword))), nodes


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
