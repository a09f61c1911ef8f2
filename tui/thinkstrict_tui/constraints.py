"""The kinds of constraint: how the typed text of each is read, compiled, sent and stored."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grammars
from grammars.wrappers import unwrapped
from thinkstrict_tui.chat import Constraint, ConstraintKind
from thinkstrict_tui.errors import Problem
from thinkstrict_tui.files import read_file
from thinkstrict_tui.json_text import line_of

EXAMPLES = Path(__file__).parent / "examples"
_LARGEST_FILE = 2 << 20


@dataclass(frozen=True)
class Form:
    label: str
    noun: str
    suffix: str
    hint: str
    read: Callable[[str], Any]
    compile: Callable[[Any], grammars.Grammar]
    fields: Callable[[Any], dict[str, Any]]


def _read_schema(text: str) -> Any:
    try:
        return unwrapped(json.loads(text))
    except json.JSONDecodeError as error:
        raise Problem(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise Problem("the schema is nested too deeply, or has too long a number, to be read") from None


# The compilers are looked up when they are called, since importing them would hold up the first screen.
FORMS: dict[ConstraintKind, Form] = {
    "schema": Form(
        "Schema",
        "schema",
        ".json",
        "A JSON schema",
        _read_schema,
        lambda schema: grammars.compile_schema(schema),
        lambda schema: {
            "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        },
    ),
    "regex": Form(
        "Regex",
        "regex",
        ".regex",
        "A pattern that the whole answer matches",
        lambda text: text.strip("\r\n"),
        lambda pattern: grammars.compile_regex(pattern),
        lambda pattern: {"structured_outputs": {"regex": pattern}},
    ),
    "choice": Form(
        "Choice",
        "list of choices",
        ".choices",
        "One possible answer on each line",
        lambda text: [line.strip() for line in text.splitlines() if line.strip()],
        lambda options: grammars.compile_choice(options),
        lambda options: {"structured_outputs": {"choice": options}},
    ),
    "gbnf": Form(
        "GBNF",
        "grammar",
        ".gbnf",
        'GBNF, such as root ::= "yes" | "no"',
        str,
        lambda gbnf: grammars.compile_gbnf(gbnf),
        lambda gbnf: {"grammar": gbnf},
    ),
}


def _read(constraint: Constraint) -> Any:
    form = FORMS[constraint.kind]
    if not constraint.text.strip():
        raise Problem(f"the {form.noun} is empty; write one, or choose None")
    return form.read(constraint.text)


def request_fields(constraint: Constraint) -> dict[str, Any]:
    return {} if constraint.kind == "none" else FORMS[constraint.kind].fields(_read(constraint))


def compile_constraint(constraint: Constraint) -> grammars.Grammar:
    try:
        return FORMS[constraint.kind].compile(_read(constraint))
    except grammars.GrammarError as error:
        line = line_of(constraint.text, error.pointer[1:]) if error.pointer.startswith("#/") else None
        raise Problem(f"line {line}: {error}" if line else str(error)) from None


def open_constraint(path: Path, current: ConstraintKind) -> Constraint:
    """The suffix gives the kind. A file with another suffix is taken for the kind that is being edited."""
    kinds = {form.suffix: kind for kind, form in FORMS.items()}
    kind = kinds.get(path.suffix.lower(), "schema" if current == "none" else current)
    return Constraint(kind=kind, text=read_file(path, _LARGEST_FILE))
