"""Serves a review on loopback, until a signal comes."""

import secrets
import socket
from types import FrameType

import uvicorn

from thinkstrict.extraction.reviewing.review import Review
from thinkstrict.review.guard import Guard
from thinkstrict.review.routes import create_app

ADDRESS = "127.0.0.1"


class PageServer(uvicorn.Server):
    def __init__(self, review: Review, listener: socket.socket) -> None:
        token = secrets.token_urlsafe(24)
        self.url = f"http://{ADDRESS}:{listener.getsockname()[1]}/{token}/"
        self._listener = listener
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        app = Guard(create_app(review), token)
        config = uvicorn.Config(app, ws="none", log_level="error", lifespan="off", timeout_graceful_shutdown=2)
        super().__init__(config)

    def serve_page(self) -> None:
        self.run([self._listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's own raises the signal again afterwards, which would end the process before the table is written."""
        self.should_exit = True
