"""Checks a finished JSON text against its schema, and finds the value to regenerate if it fails."""

import functools
import json
from collections.abc import Iterable
from typing import Any

from grammars.automata.syntax import PatternError
from grammars.cursor import below
from grammars.grammar import Fault
from grammars.schema.drafts import Document
from grammars.schema.keywords import KEY, Validator, earliest
from grammars.schema.spans import RepeatedKeyError, Span, parse

REPEATED_KEY = "this key is repeated"
_LONGEST_MESSAGE = 300


def find_value_fault(schema_json: str, text: str) -> Fault | None:
    """The earliest, smallest value of `text` that breaks the schema, or None if the text is valid."""
    try:
        value, (start, end) = parse(text)
    except RepeatedKeyError as repeated:
        return _fault(
            text, repeated.span, repeated.pointer, "properties", REPEATED_KEY, repeated.holder.key_spans.values()
        )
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
        return _fault(text, (start, end), "", "pattern", f"a pattern can't be checked: {error}")
    if found is None:
        return None

    keyword = str(found.validator or "not")  # the schema `false` has no keyword
    pointer, holder, key = "", value, None
    for step in found.path:
        if step is KEY:
            (start, end) = holder.key_spans[key]
            break
        holder, key, pointer = value, step, below(pointer, step)
        (start, end), value = holder.spans[key], holder[key]
    barred = holder.spans[:key] if keyword == "uniqueItems" else ()
    return _fault(text, (start, end), pointer, keyword, found.message[:_LONGEST_MESSAGE], barred)


def find_partial_fault(schema_json: str, text: str) -> Fault | None:
    """As `find_value_fault`, for a value whose objects may lack keys, and in which null may stand for no value."""
    value, _ = parse(text)
    for error in _validator(schema_json).iter_errors(value):
        may_be_unfinished = isinstance(error.instance, dict) and error.validator not in ("type", "additionalProperties")
        if error.instance is not None and not may_be_unfinished:
            pointer = "".join(below("", step) for step in error.path if step is not KEY)
            return Fault(0, len(text), pointer, str(error.validator), error.message[:_LONGEST_MESSAGE])
    return None


@functools.lru_cache(maxsize=96)
def _validator(schema_json: str) -> Any:
    return Validator(Document(schema_json).root.schema)


def _fault(text: str, span: Span, pointer: str, keyword: str, message: str, barred: Iterable[Span] = ()) -> Fault:
    """Spans count bytes, and a fault counts characters."""
    data = text.encode(errors="surrogatepass")
    start, end = (len(data[:offset].decode(errors="surrogatepass")) for offset in span)
    texts = dict.fromkeys(data[slice(*each)].decode(errors="surrogatepass") for each in barred)
    return Fault(start, end, pointer, keyword, message, tuple(texts))


def _too_deep(text: str) -> Fault:
    return Fault(0, len(text), "", "type", "the value is nested too deeply to check")
