"""Reads a request's constraint. Each spelling, such as `response_format` or `guided_json`, is a row of a table."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from grammars.schema.examples import is_example
from grammars.schema.forms import FORMS
from grammars.wrappers import is_wrapper
from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Constraint
from thinkstrict.server.fields.body import parse_json
from thinkstrict.server.fields.sloppy import plain_schema

Reader = Callable[[Any, str], Constraint | None]


def _expect(value: Any, place: str, kind: Any, name: str) -> Any:
    if not isinstance(value, kind):
        raise RequestError(f"{place} must be {name}", place)
    return value


def _schema(value: Any, place: str) -> Constraint:
    value = _expect(parse_json(value, place) if isinstance(value, str) else value, place, dict | bool, "a JSON schema")
    if is_wrapper(value):
        inner = _schema(value["schema"], f"{place}.schema")
        return replace(inner, description=str(value.get("description") or ""))
    if isinstance(value, dict) and "name" in value and value.keys() <= {"name", "strict", "description"}:
        raise RequestError(f"{place} has a name and no schema", place)
    if isinstance(value, dict) and isinstance(value.get("schema"), dict) and "type" not in value:
        raise RequestError(f"{place} has a schema, and keys beside it other than name, description and strict", place)
    mended = plain_schema(value, place)
    # Mending drops nulls, and would make {"name": null, "age": null} a schema that the compiler does not refuse.
    return Constraint("json_schema", value if is_example(value) and not mended.keys() & FORMS else mended, place)


def _object(value: Any, place: str) -> Constraint | None:
    return Constraint("json_object", None, place) if _expect(value, place, bool, "true or false") else None


def _regex(value: Any, place: str) -> Constraint:
    return Constraint("regex", _expect(value, place, str, "a regular expression"), place)


def _choice(value: Any, place: str) -> Constraint:
    options = _expect(value, place, list, "a list of texts")
    return Constraint(
        "choice", [_expect(each, f"{place}[{n}]", str, "a text") for n, each in enumerate(options)], place
    )


def _grammar(value: Any, place: str) -> Constraint:
    if isinstance(value, dict) or _expect(value, place, str, "GBNF or a JSON schema").lstrip().startswith("{"):
        return _schema(value, place)
    return Constraint("grammar", value, place)


def _tags(value: Any, place: str) -> Constraint:
    tags = _expect(parse_json(value, place) if isinstance(value, str) else value, place, dict, "an object")
    return Constraint("structural_tag", {key: item for key, item in tags.items() if item is not None}, place)


def _json_or_schema(value: Any, place: str) -> Constraint:
    return Constraint("json_object", None, place) if value == "json" else _schema(value, place)


#: The types of `response_format`, each with the keys that may hold its constraint.
_FORMATS: dict[str, dict[str, Reader]] = {
    "text": {},
    "json_object": {"schema": _schema, "json_schema": _schema},
    "json": {"schema": _schema, "json_schema": _schema},
    "json_schema": {"json_schema": _schema, "schema": _schema},
    "regex": {"regex": _regex},
    "ebnf": {"ebnf": _grammar},
}


def _response_format(value: Any, place: str) -> Constraint | None:
    given = {key: item for key, item in _expect(value, place, dict, "an object").items() if item is not None}
    kind = given.get("type", "text" if not given else None)
    if kind == "structural_tag":
        return _tags(given, place)
    if not isinstance(kind, str) or kind not in _FORMATS:
        raise RequestError(
            f"{place}.type must be one of {', '.join(_FORMATS)} or structural_tag, not {kind!r}", f"{place}.type"
        )
    readers = _FORMATS[kind]
    for key in given.keys() - readers.keys() - {"type", "name", "strict", "description"}:
        raise RequestError(
            f"{place}.{key} does not go with the type {kind}, and would not be enforced", f"{place}.{key}"
        )
    found = _only_one(read(given[key], f"{place}.{key}") for key, read in readers.items() if key in given)
    if found:
        return replace(found, description=found.description or str(given.get("description", "")))
    if kind in ("json_object", "json"):
        return Constraint("json_object", None, place)
    if readers:
        raise RequestError(f"{place} of the type {kind} needs {next(iter(readers))}", place)
    return None


#: A field's path in the body, and the function that reads it. None marks a known field that has no effect here.
SPELLINGS: dict[str, Reader | None] = {
    "response_format": _response_format,  # OpenAI, llama.cpp, TensorRT-LLM
    "json_schema": _schema,  # llama.cpp, SGLang
    "grammar": _grammar,  # llama.cpp, LocalAI
    "regex": _regex,  # SGLang
    "ebnf": _grammar,
    "structural_tag": _tags,
    "format": _json_or_schema,  # Ollama
    "structured_outputs.json": _schema,  # vLLM
    "structured_outputs.json_object": _object,
    "structured_outputs.regex": _regex,
    "structured_outputs.choice": _choice,
    "structured_outputs.grammar": _grammar,
    "structured_outputs.structural_tag": _tags,
    "structured_outputs.disable_any_whitespace": None,
    "structured_outputs.disable_additional_properties": None,
    "structured_outputs.disable_fallback": None,
    "structured_outputs.whitespace_pattern": None,
    "guided_json": _schema,  # vLLM before 0.12
    "guided_regex": _regex,
    "guided_choice": _choice,
    "guided_grammar": _grammar,
    "guided_whitespace_pattern": None,
    "guided_decoding_backend": None,
}
#: The spellings that only one dialect has.
_DIALECT_SPELLINGS: dict[str, Reader] = {
    "text.format": _response_format,  # Responses
    "output_config.format": _response_format,  # Messages
    "output_format": _response_format,
}

_TOP_LEVEL_FIELDS = [place for place in SPELLINGS if "." not in place] + ["structured_outputs", "tools", "tool_choice"]
_CONSTRAINT_WORDS = re.compile(
    r"guided|grammar|schema|regex|bnf|structured|constrain|^choices?$|^function(s|_call)$", re.I
)


def read_constraint(fields: Mapping[str, Any]) -> tuple[Constraint | None, list[str]]:
    """Finds the one constraint among a body's undeclared fields. Also returns the names of the ignored fields."""
    found, ignored = [], []
    for place, value in _flatten(fields):
        read = SPELLINGS.get(place) or _DIALECT_SPELLINGS.get(place)
        unset = value in ("", []) or (value is False and read is not _schema)  # typed clients' defaults
        if read and not unset:
            found.append(read(value, place))
        elif place in SPELLINGS or unset or not _looks_like_constraint(place):
            ignored.append(place)
        elif place in _TOP_LEVEL_FIELDS:
            advice = "send it to /v1/chat/completions, or send one tool's parameters as json_schema"
            raise RequestError(f"this route does not take {place}, since a call needs a chat template; {advice}", place)
        else:
            meant = difflib.get_close_matches(place[:64], [*SPELLINGS, *_TOP_LEVEL_FIELDS], n=1)
            advice = "use tools and tool_choice" if place.startswith("function") else "see docs/constraints.md"
            raise RequestError(
                f"{place} looks like a constraint, but is none that this server knows, so it would not be enforced; "
                + (f"did you mean {meant[0]}?" if meant else advice),
                place,
            )
    return _only_one(found), ignored


def _flatten(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if name == "structured_outputs" and value is not None:
            inner = _expect(value, name, dict, "an object")
            yield from ((f"{name}.{key}", item) for key, item in inner.items() if item is not None)
        elif value is not None:
            yield name, value


def _looks_like_constraint(name: str) -> bool:
    return bool(
        _CONSTRAINT_WORDS.search(name)
        or difflib.get_close_matches(name.lower()[:64], _TOP_LEVEL_FIELDS, n=1, cutoff=0.85)
    )


def _only_one(candidates: Iterable[Constraint | None]) -> Constraint | None:
    found = [each for each in candidates if each]
    for other in found[1:]:
        if other != found[0]:
            raise RequestError(
                f"{found[0].origin} and {other.origin} are different constraints; send one", other.origin
            )
    return found[0] if found else None
