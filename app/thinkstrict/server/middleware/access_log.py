"""The access log: records each request in one log line and in the metrics, without its prompt or reply text."""

import logging
import time
from urllib.parse import quote

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from thinkstrict.runtime.reply import Reply
from thinkstrict.server.errors import status_of
from thinkstrict.server.metrics import Metrics

CLIENT_LEFT = 499  # nginx's status for a client that disconnected
_POLLED = {"/health", "/metrics"}

log = logging.getLogger(__name__)


class AccessLog:
    """Middleware. Routes leave the `reply` in the request's state for it, and the error handler the `error` code."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500
        scope["state"] = dict(scope.get("state", {}))

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, send_and_note_status)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Popped to free the reply, since a keep-alive connection holds the scope until its next request.
        reply: Reply | None = scope["state"].pop("reply", None)
        code = scope["state"].get("error")
        ends = [choice.done for choice in reply.choices if hasattr(choice, "done")] if reply else []
        if reply and status == 200 and len(ends) < len(reply.group.asks):  # a stream that sent 200, then broke off
            error = reply.error
            status, code = (status_of(error), error.code) if error else (CLIENT_LEFT, None)
        self._metrics.count(getattr(scope.get("route"), "path", "other"), status, seconds, (end.usage for end in ends))

        facts = {"id": reply and reply.id, "error": code}
        if reply and ends:
            for name in ("prompt", "cached", "thought", "answer"):
                facts[name] = str(sum(getattr(end.usage, f"{name}_tokens") for end in ends))
            facts["finish"] = ",".join(sorted({end.finish_reason for end in ends}))
        details = "".join(f" {name}={value}" for name, value in facts.items() if value)
        level = logging.DEBUG if scope["path"] in _POLLED and status == 200 else logging.INFO
        log.log(level, "%s %s %d %.3fs%s", scope["method"][:16], quote(scope["path"][:200]), status, seconds, details)
