"""The kinds of constraint: how the typed text of each is read, compiled, sent and stored."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grammars
from grammars.wrappers import unwrapped
from thinkstrict.client.classes import find_class
from thinkstrict.client.decimals import json_schema_of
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
    keyword: str  # of the Python API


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
        "schema",
    ),
    "regex": Form(
        "Regex",
        "regex",
        ".regex",
        "A pattern that the whole answer matches",
        lambda text: text.strip("\r\n"),
        lambda pattern: grammars.compile_regex(pattern),
        "regex",
    ),
    "choice": Form(
        "Choice",
        "list of choices",
        ".choices",
        "One possible answer on each line",
        lambda text: [line.strip() for line in text.splitlines() if line.strip()],
        lambda options: grammars.compile_choice(options),
        "choice",
    ),
    "gbnf": Form(
        "GBNF",
        "grammar",
        ".gbnf",
        'GBNF, such as root ::= "yes" | "no"',
        str,
        lambda gbnf: grammars.compile_gbnf(gbnf),
        "grammar",
    ),
}


def _read(constraint: Constraint) -> Any:
    form = FORMS[constraint.kind]
    if not constraint.text.strip():
        raise Problem(f"the {form.noun} is empty; write one, or choose None")
    return form.read(constraint.text)


def constraint_argument(constraint: Constraint) -> dict[str, Any]:
    """The keyword argument that the Python API takes this constraint as."""
    return (
        {} if constraint.kind == "none" else {FORMS[constraint.kind].keyword: constraint.adapter or _read(constraint)}
    )


def compile_constraint(constraint: Constraint) -> grammars.Grammar:
    try:
        return FORMS[constraint.kind].compile(_read(constraint))
    except grammars.GrammarError as error:
        line = line_of(constraint.text, error.pointer[1:]) if error.pointer.startswith("#/") else None
        raise Problem(f"line {line}: {error}" if line else str(error)) from None


def open_constraint(path: Path, current: ConstraintKind) -> Constraint:
    """The suffix gives the kind. A file with another suffix is taken for the kind that is being edited.

    In place of a file, `path` may name a class, as in `shop.models:Order`.
    """
    if adapter := find_class(str(path)):
        text = json.dumps(json_schema_of(adapter), indent=2, ensure_ascii=False)
        return Constraint(kind="schema", text=text, adapter=adapter)
    kinds = {form.suffix: kind for kind, form in FORMS.items()}
    kind = kinds.get(path.suffix.lower(), "schema" if current == "none" else current)
    return Constraint(kind=kind, text=read_file(path, _LARGEST_FILE))
