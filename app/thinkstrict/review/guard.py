"""Lets in only the page itself: by its Host, its Origin and the token that its URL starts with."""

import hmac
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # on any port, as a tunnel may give it another
_TOKEN_BYTES = 24
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # so that no text can be set as markup, even by mistake
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self.token = app, secrets.token_urlsafe(_TOKEN_BYTES)
        self._ticket: str | None = None

    def new_ticket(self) -> str:
        """It leads to the token once. A browser is started with it, since any user can read a command line."""
        self._ticket = secrets.token_urlsafe(_TOKEN_BYTES)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._answering(scope)({**scope, "root_path": f"/{self.token}"}, receive, sending)

    def _answering(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        if not _HOST.fullmatch(host := headers.get("host", "")):
            return PlainTextResponse("This page is served only at 127.0.0.1 and localhost.", 403)
        if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
            return PlainTextResponse("No other site may use this page.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if hmac.compare_digest(given, self.token.encode()):
            return self._app
        if self._ticket and hmac.compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/{self.token}/", 303)
        return PlainTextResponse("This is not the review's address. Open the whole URL that the command printed.", 403)
