"""The chat command."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import typer

from thinkstrict.cli import options
from thinkstrict.cli.errors import CommandError


def chat(
    model: options.Model = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
    threads: options.Threads = None,
    config: options.Config = None,
) -> None:
    """Try schemas and watch the model think, in the terminal."""
    from thinkstrict.cli.target import Target, server_root

    Target(url, model, api_key, 0, threads, config)  # refuses options that don't go together
    remote = None if url is None else str(server_root(url))
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise CommandError("chat needs a terminal; in a pipe or a script, use `thinkstrict ask`")

    from thinkstrict.models.store import home
    from thinkstrict_tui.application import Workbench

    chats = home() / "chats"
    if remote:
        app = Workbench(remote, chats, model=model, api_key=api_key)
        app.run()
    else:
        from thinkstrict.cli.hosting import private_server
        from thinkstrict.runtime.loading import open_host

        host = open_host(model, config, threads=threads)
        print("Loading the model…", file=sys.stderr)
        with _stderr_to(home() / "chat.log") as terminal, private_server(host) as root, _drawing_on(terminal):
            app = Workbench(root, chats)
            app.run()
    raise typer.Exit(app.return_code or 0)


@contextlib.contextmanager
def _stderr_to(log: Path) -> Iterator[TextIO]:
    """The server and its worker would write over the screen, so their descriptor is moved. Yields the terminal."""
    import logging

    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        sink = log.open("a")
    except OSError as error:
        raise CommandError(
            f"{log} can't be written ({error.strerror}); set THINKSTRICT_HOME to a folder that can"
        ) from None
    logging.basicConfig(format="%(asctime)s %(message)s")
    descriptor = sys.stderr.fileno()
    with sink, os.fdopen(os.dup(descriptor), "w", encoding="utf-8", errors="replace") as terminal:
        os.dup2(sink.fileno(), descriptor)
        try:
            yield terminal
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), descriptor)


@contextlib.contextmanager
def _drawing_on(terminal: TextIO) -> Iterator[None]:
    """Textual draws on `sys.__stderr__`, and reports a crash on `sys.stderr`."""
    before = sys.__stderr__
    sys.__stderr__ = terminal  # type: ignore[misc, assignment]
    try:
        with contextlib.redirect_stderr(terminal):
            yield
    finally:
        sys.__stderr__ = before  # type: ignore[misc]
