"""Lets in only the page itself: by its Host, its Origin and the token that its URL starts with."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # on any port, as a tunnel may give it another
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
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            await PlainTextResponse(refusal, 403)(scope, receive, sending)
        else:
            await self._app(scope | {"root_path": f"/{self._token}"}, receive, sending)  # type: ignore[operator]

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        if not _HOST.fullmatch(host := headers.get("host", "")):
            return "This page is served only at 127.0.0.1 and localhost."
        if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
            return "No other site may use this page."
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not hmac.compare_digest(given.encode(errors="replace"), self._token.encode()):
            return (
                "This address is not that of the review that is running. Open the whole URL that the command printed."
            )
        return None
