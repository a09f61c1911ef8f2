"""The list of commands."""

from typing import Annotated

import typer

import thinkstrict
from thinkstrict.cli.ask import ask
from thinkstrict.cli.chat import chat
from thinkstrict.cli.cluster import cluster
from thinkstrict.cli.doctor import doctor
from thinkstrict.cli.evaluate import evaluate
from thinkstrict.cli.grammar import grammar
from thinkstrict.cli.models import models
from thinkstrict.cli.pull import pull
from thinkstrict.cli.read import read
from thinkstrict.cli.review import review
from thinkstrict.cli.runs import batch, extract
from thinkstrict.cli.serve import serve

cli = typer.Typer(
    help="Reliable structured answers from a reasoning model on your own machine.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (serve, cluster, chat, ask, batch, extract, review, evaluate, read, grammar, pull, models, doctor):
    cli.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"thinkstrict {thinkstrict.__version__}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", is_eager=True, callback=_print_version)
    ] = False,
) -> None:
    pass
