"""Chooses the passages of a long document that bear on a schema's fields, where those can stand for all of it."""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple

from thinkstrict.extraction import exact
from thinkstrict.extraction.mentions import folded, mentions, spaced, stems
from thinkstrict.extraction.parts import Part, Span, size_of, split
from thinkstrict.extraction.pointers import name_at, steps_of
from thinkstrict.extraction.result import Result
from thinkstrict.ranking import Ranking

_OPENING = 2000  # characters that are always sent, as a document names itself, its date and its parties there
_PASSAGE = 600  # characters
_FOR_EACH_FIELD = 2  # passages
_WORTH_IT = 2  # the document must be this many times as long as its passages
_SAMPLE = 5000  # characters, from which a text's language is told
_GAP = "\n\n[…]\n\n"
_OF_MANY_VALUES = {"items", "prefixItems", "patternProperties"}


class _Query(NamedTuple):
    name: str
    details: str  # the field's description and options


def passages_of(text: str, span: Span, schema: Any, most: int) -> Part | None:
    """Of this span of the text, with at most so many characters. None if it must be read whole."""
    start, end = span
    if end - start < _WORTH_IT * _OPENING or not (queries := _queries(schema)):
        return None
    if not _shares_words(text[start:end], queries):
        return None
    opening = next(split(text, _OPENING, span))
    candidates = list(split(text, _PASSAGE, (opening[1], end)))
    ranking = Ranking(text[slice(*each)] for each in candidates)
    chosen = {index for query in queries for index in _best(ranking, query)}
    spans = _joined(text, [opening, *(candidates[index] for index in sorted(chosen))])
    return Part(spans, gap=_GAP) if size_of(spans) <= min(most, (end - start) // _WORTH_IT) else None


def is_enough(passages: str, result: Result[Any]) -> bool:
    """Whether the answer to the passages stands, or the rest of the document may bear on it.

    A field may be absent only as it goes by another word, and a number with no evidence may be a count or a sum.
    """
    if result.error:
        return False
    text = folded(passages)
    for pointer, value in _leaves(result):
        if isinstance(value, list) or (value in (None, "") and not mentions(name_at(pointer), text)):
            return False
        if isinstance(value, exact.Number) and not result.fields[pointer].evidence:
            return False
    return True


def _leaves(result: Result[Any]) -> Iterator[tuple[str, Any]]:
    """The value of each field or, for one in a list, that list."""
    for pointer in result.fields:
        value = result.exact_answer
        for step in steps_of(pointer):
            if isinstance(value, dict):
                value = value.get(step)
        yield pointer, value


def _queries(schema: Any) -> list[_Query]:
    """One for each field. There are none if the schema has a list, which must be complete, or a composed value."""
    nodes = list(_nodes(schema))
    for node in nodes:
        has_many = node.keys() & _OF_MANY_VALUES or node.get("additionalProperties") or "array" in _types(node)
        if has_many or node.get("x-grounded") is False:
            return []
    fields = (each for node in nodes for each in node.get("properties", {}).items())
    return [_Query(spaced(name), " ".join(_details(each))) for name, each in fields]


def _types(node: dict[str, Any]) -> list[str]:
    return [node["type"]] if isinstance(node.get("type"), str) else node.get("type", [])


def _nodes(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        named = (each for key in ("properties", "$defs", "definitions") for each in schema.get(key, {}).values())
        listed = (each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ()))
        for inner in (*named, *listed, schema.get("then"), schema.get("else")):
            yield from _nodes(inner)


def _details(schema: Any) -> Iterator[str]:
    for node in _nodes(schema):
        yield from (each for each in (node.get("description"), *node.get("enum", ())) if isinstance(each, str))


def _shares_words(text: str, queries: list[_Query]) -> bool:
    """Words find nothing in another language. That a field is never named means something only in its own."""
    own, asked = folded(text), " ".join(word for query in queries for word in query)
    if 3 * mentions(asked, own) < len(stems(asked)):
        return False
    if all(mentions(" ".join(query), own) for query in queries):
        return True
    import py3langid  # slow to import

    return bool(py3langid.classify(asked)[0] == py3langid.classify(text[:_SAMPLE])[0])


def _best(ranking: Ranking, query: _Query) -> list[int]:
    """A word of the name counts twice."""
    scores = list(map(sum, zip(ranking.scores(query.name), ranking.scores(" ".join(query)), strict=True)))
    return [index for index in heapq.nlargest(_FOR_EACH_FIELD, range(len(scores)), scores.__getitem__) if scores[index]]


def _joined(text: str, spans: list[Span]) -> tuple[Span, ...]:
    """Those that touch become one, and none ends in whitespace."""
    joined = spans[:1]
    for start, end in spans[1:]:
        if start <= joined[-1][1]:
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    return tuple((start, start + len(text[start:end].rstrip())) for start, end in joined)
