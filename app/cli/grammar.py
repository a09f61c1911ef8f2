"""The grammar command."""

import sys
from typing import Annotated

import typer

from app.cli.errors import CommandError
from app.cli.files import read_schema


def grammar(
    schema: Annotated[str, typer.Argument(help="A JSON schema's file, or - for standard input.")],
    think: Annotated[bool, typer.Option("--think", help="Put it under the lazy root, which admits a thought.")] = False,
) -> None:
    """Print a schema's GBNF. Keywords that the GBNF alone does not enforce go to stderr."""
    import grammars

    try:
        compiled = grammars.compile_schema(read_schema(schema))
    except grammars.GrammarError as error:
        raise CommandError(str(error)) from None
    print((grammars.lazy_root(compiled) if think else compiled).gbnf.rstrip("\n"))
    for residual in compiled.residual:
        print(f"not in the GBNF: {residual.keyword} at {residual.pointer}", file=sys.stderr)
    for note in compiled.notes:
        print(f"note: {note}", file=sys.stderr)
