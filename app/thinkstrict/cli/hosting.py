"""Sets a server up from a command's options: for `serve`, and for commands that start one of their own."""

import asyncio
import contextlib
import logging
import os
import re
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from thinkstrict.cli.errors import CommandError
from thinkstrict.errors import ModelError
from thinkstrict.runtime.host import Host
from thinkstrict.server import serving as server
from thinkstrict.server.middleware.guards import Access, is_loopback

log = logging.getLogger(__name__)


def open_port(address: str, port: int) -> socket.socket:
    try:
        return server.listen(address, port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CommandError(f"can't listen on {address}:{port} ({cause}); choose another --port or --host") from None


def open_access(address: str, key: str | None, hosts: Sequence[str], origins: Sequence[str]) -> Access:
    """Who may use a server on this address. One that is opened wider than loopback has names that we can't know."""
    if key is not None and not re.fullmatch(r"[!-~]+", key):
        raise CommandError("--api-key must be visible ASCII with no spaces, and not empty, so that clients can send it")
    for origin in origins:
        if not re.fullmatch(r"\*|null|[\w+.-]+://[^/\s]+/?", origin):
            raise CommandError(f"--allow-origin {origin} is no origin; write it as in https://example.com:8443")
    if not is_loopback(address):
        hosts = ["*"]
        if not key:
            log.warning("warning: anyone who can reach %s can use this server; give it an --api-key", address)
    return Access(key, tuple(hosts), tuple(origins))


@contextlib.contextmanager
def private_server(host: Host, access: Access | None = None) -> Iterator[str]:
    """Serves on a free loopback port, and yields its URL. It runs in a thread, so it can't outlive the command."""
    listener = open_port("127.0.0.1", 0)
    started: Future[server.Stop] = Future()

    def run() -> None:
        try:
            asyncio.run(server.serve(host, listener, started.set_result, access))
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    url = server.url_of(listener)
    thread.start()
    try:
        stop = started.result()
    except ModelError as error:
        listener.close()
        raise CommandError(str(error)) from None
    try:
        yield url
    finally:
        stop()
        thread.join()
