"""The grammar command."""

import json
from typing import Annotated

import typer

from thinkstrict.cli import options
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label
from thinkstrict.cli.terminal import quiet_ending, say, show


def grammar(
    schema: Annotated[
        str | None,
        typer.Argument(help="A JSON schema's file, - for standard input, or MODULE:CLASS.", show_default=False),
    ] = None,
    fields: options.Fields = None,
    think: Annotated[bool, typer.Option("--think", help="Put it under the lazy root, which admits a thought.")] = False,
    print_schema: Annotated[bool, typer.Option("--print-schema", help="Print the JSON schema instead.")] = False,
) -> None:
    """Print a schema's GBNF. Keywords that the GBNF alone does not enforce go to stderr."""
    if (schema is None) == (fields is None):
        raise typer.BadParameter("give either a schema or --fields", param_hint="SCHEMA")
    with quiet_ending():
        import grammars
        import thinkstrict
        from thinkstrict.cli.schemas import read_schema
        from thinkstrict.client.schema import answer_type

        given = answer_type(thinkstrict.fields(fields or "") if schema is None else read_schema(schema)).json_schema
        try:
            compiled = grammars.compile_schema(given)
        except grammars.GrammarError as error:
            raise CommandError(f"{label(schema or '--fields')}: {error}") from None
        if print_schema:
            show(json.dumps(given, indent=2, ensure_ascii=False) + "\n")
            return
        show((grammars.lazy_root(compiled) if think else compiled).gbnf.rstrip("\n") + "\n")
        for residual in compiled.residual:
            say(f"not in the GBNF: {residual.keyword} at {residual.pointer}")
        for note in compiled.notes:
            say(f"note: {note}")
