"""The `thinkstrict` command."""

import io
import sys

import typer

from app.cli.ask import ask
from app.cli.batch.command import batch
from app.cli.chat import chat
from app.cli.cluster import cluster
from app.cli.doctor import doctor
from app.cli.errors import CommandError
from app.cli.grammar import grammar
from app.cli.models import models
from app.cli.pull import pull
from app.cli.serve import serve
from app.cli.terminal import say
from app.models.errors import ModelError

cli = typer.Typer(
    help="Reliable structured answers from a reasoning model on your own machine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (serve, cluster, chat, ask, batch, grammar, pull, models, doctor):
    cli.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # in a locale that lacks a character
    try:
        cli(prog_name="thinkstrict")
    except (CommandError, ModelError) as error:
        say(f"thinkstrict: {error}")
        sys.exit(error.status if isinstance(error, CommandError) else 1)


if __name__ == "__main__":
    main()
