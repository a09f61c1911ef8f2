"""The chat command."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TextIO

import typer

from app.cli.errors import CommandError


def chat(
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE.gguf", show_default="all present")] = None,
    url: Annotated[str | None, typer.Option(help="A running server.", show_default="start one")] = None,
    api_key: Annotated[str | None, typer.Option(help="That server's key.", envvar="THINKSTRICT_API_KEY")] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=512, show_default="one a core")] = None,
) -> None:
    """Try schemas and watch the model think, in the terminal."""
    if url:
        _check(url, api_key)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise CommandError("chat needs a terminal; in a pipe or a script, use `thinkstrict ask`")

    from app.models.store import home
    from tui.application import Workbench

    chats = home() / "chats"
    if url:
        app = Workbench(url, chats, model=model, api_key=api_key)
        app.run()
    else:
        from app.cli.hosting import open_host, private_server

        host = open_host(model, threads=threads)
        print("Loading the model…", file=sys.stderr)
        with _stderr_to(home() / "chat.log") as terminal, private_server(host) as root, _drawing_on(terminal):
            app = Workbench(root, chats)
            app.run()
    raise typer.Exit(app.return_code or 0)


def _check(url: str, api_key: str | None) -> None:
    import httpx

    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise CommandError(f"--url {url} is not a URL ({error})") from None
    if parts.scheme not in ("http", "https") or not parts.host or (parts.port or 0) > 65535:
        raise CommandError(f"--url {url} is not a server's address; write it as http://127.0.0.1:8080")
    if api_key and not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
        raise CommandError("--api-key has a character that HTTP can't carry; check for a stray space or line break")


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
