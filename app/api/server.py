"""Listens, loads the model and serves until it is told to stop."""

import logging
import socket
from collections.abc import Callable

import uvicorn

from app.api.application import create_app
from app.api.host import Host

Stop = Callable[[], None]

log = logging.getLogger(__name__)


def listen(address: str, port: int) -> socket.socket:
    """Called before the model is fetched or loaded, so that a port in use is reported at once."""
    listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


async def serve(host: Host, listener: socket.socket, on_start: Callable[[Stop], None] | None = None) -> None:
    """Runs until a signal comes, or the function given to `on_start` is called, from any thread."""
    await host.start()
    try:
        config = uvicorn.Config(create_app(host), log_level="warning", lifespan="off", timeout_graceful_shutdown=5)
        server = uvicorn.Server(config)
        log.info("serving on %s/v1", url_of(listener))
        if on_start:
            on_start(lambda: setattr(server, "should_exit", True))
        await server.serve([listener])
    finally:
        await host.close()
