"""Checks a finished JSON text against its schema, and finds the value to regenerate if it fails."""

import functools
import json
from typing import Any

from grammars.automata.syntax import PatternError
from grammars.grammar import Fault
from grammars.schema.drafts import Document
from grammars.schema.keywords import KEY, Validator, earliest
from grammars.schema.places import below
from grammars.schema.spans import JsonObject, RepeatedKeyError, parse

_LONGEST_MESSAGE = 300


def find_value_fault(schema_json: str, text: str) -> Fault | None:
    """The earliest, smallest value of `text` that breaks the schema, or None if the text is valid."""
    try:
        value, (start, end) = parse(text)
    except RepeatedKeyError as repeated:
        keys = _keys(repeated.holder, text)
        return Fault(*repeated.span, repeated.pointer, "properties", "this key is repeated", keys)
    except (ValueError, ArithmeticError) as error:
        at = error.pos if isinstance(error, json.JSONDecodeError) else 0
        return Fault(at, len(text), "", "type", f"this is not JSON: {error}")
    except RecursionError:
        return _too_deep(text)
    try:
        found = earliest(value, _validator(schema_json).iter_errors(value))
    except RecursionError:
        return _too_deep(text)
    except PatternError as error:
        return Fault(start, end, "", "pattern", f"a pattern can't be checked: {error}")
    if found is None:
        return None

    keyword = str(found.validator or "not")  # the schema `false` has no keyword
    pointer, holder, key = "", value, None
    barred: tuple[str, ...] = ()
    for step in found.path:
        if step is KEY:
            (start, end) = holder.key_spans[key]
            break
        holder, key, pointer = value, step, below(pointer, step)
        (start, end), value = holder.spans[key], holder[key]
    if keyword == "uniqueItems":
        barred = tuple(dict.fromkeys(text[slice(*span)] for span in holder.spans[:key]))
    return Fault(start, end, pointer, keyword, found.message[:_LONGEST_MESSAGE], barred)


@functools.lru_cache(maxsize=96)
def _validator(schema_json: str) -> Any:
    return Validator(Document(schema_json).root.schema)


def _keys(holder: JsonObject, text: str) -> tuple[str, ...]:
    return tuple(text[start:end] for start, end in holder.key_spans.values())


def _too_deep(text: str) -> Fault:
    return Fault(0, len(text), "", "type", "the value is nested too deeply to check")
