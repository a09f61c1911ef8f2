"""The review command."""

from pathlib import Path
from typing import Annotated

import typer

from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.terminal import say, show


def review(
    output: Annotated[Path, typer.Argument(help="The --output of a run of extract or batch.")],
    port: Annotated[int, typer.Option(min=0, max=65535, show_default="any free port")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Check a run's answers against their documents, in a local web page."""
    import socket
    import sys

    from thinkstrict.extraction.reviewing.review import Review
    from thinkstrict.review.serving import ADDRESS, PageServer

    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise CommandError(f"can't listen on {ADDRESS}:{port} ({error.strerror}); choose another --port") from None
    sys.setswitchinterval(0.001)  # how long a step waits for the thread that writes the table
    with listener, Review(output.expanduser()) as sitting:
        server = PageServer(sitting, listener)
        show(f"{server.url}\n")
        say("Each step is saved at once. Press Ctrl-C when you are done.")
        if browser:
            server.open_browser()
        server.serve_page()
    if problems := sitting.upkeep.problems:
        told = "".join(f"\n  {each}" for each in problems)
        raise CommandError(
            f"{output} was left as it is:{told}\nYour steps are saved, and its next run or review takes them in."
        )
