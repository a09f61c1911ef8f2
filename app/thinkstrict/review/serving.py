"""Serves a review on loopback, until a signal comes."""

import socket
import threading
import webbrowser
from types import FrameType

import uvicorn

from thinkstrict.extraction.reviewing.review import Review
from thinkstrict.review.guard import Guard
from thinkstrict.review.routes import create_app

ADDRESS = "127.0.0.1"


class PageServer(uvicorn.Server):
    def __init__(self, review: Review, listener: socket.socket) -> None:
        self._listener, self._guard = listener, Guard(create_app(review))
        self._origin = f"http://{ADDRESS}:{listener.getsockname()[1]}"
        self.url = f"{self._origin}/{self._guard.token}/"
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        config = uvicorn.Config(self._guard, ws="none", log_level="error", lifespan="off", timeout_graceful_shutdown=2)
        super().__init__(config)

    def open_browser(self) -> None:
        url = f"{self._origin}/{self._guard.new_ticket()}"
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers block until closed

    def serve_page(self) -> None:
        self.run([self._listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's own raises the signal again afterwards, which would end the process before the table is written."""
        self.should_exit = True
