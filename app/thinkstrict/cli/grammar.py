"""The grammar command."""

from typing import Annotated

import typer

from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label
from thinkstrict.cli.terminal import quiet_ending, say, show


def grammar(
    schema: Annotated[str, typer.Argument(help="A JSON schema's file, - for standard input, or MODULE:CLASS.")],
    think: Annotated[bool, typer.Option("--think", help="Put it under the lazy root, which admits a thought.")] = False,
) -> None:
    """Print a schema's GBNF. Keywords that the GBNF alone does not enforce go to stderr."""
    with quiet_ending():
        import grammars
        from thinkstrict.cli.schemas import read_schema

        try:
            compiled = grammars.compile_schema(read_schema(schema).value)
        except grammars.GrammarError as error:
            raise CommandError(f"{label(schema)}: {error}") from None
        show((grammars.lazy_root(compiled) if think else compiled).gbnf.rstrip("\n") + "\n")
        for residual in compiled.residual:
            say(f"not in the GBNF: {residual.keyword} at {residual.pointer}")
        for note in compiled.notes:
            say(f"note: {note}")
