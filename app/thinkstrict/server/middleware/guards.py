"""Access control: refuses foreign web pages by their Host and Origin headers, and callers without the API key."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from thinkstrict.errors import RequestError

_PUBLIC_PATHS = {"/health", "/docs", "/openapi.json"}
_AUTHORITY = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """Who may use the server, besides this machine's own programs and pages. `*` allows any host, or any origin."""

    key: str | None = field(default=None, repr=False)
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()


Check = Callable[[Access, Scope], RequestError | None]


class Guard:
    """Middleware that runs one check, and sends the check's error in place of the route's reply if it fails."""

    def __init__(
        self, app: ASGIApp, check: Check, access: Access, answer: Callable[[Request, Exception], Awaitable[Response]]
    ) -> None:
        self._app, self._check, self._access, self._answer = app, check, access, answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._check(self._access, scope) if scope["type"] == "http" else None
        app = await self._answer(Request(scope), refusal) if refusal else self._app
        await app(scope, receive, send)


def is_loopback(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def foreign_host(access: Access, scope: Scope) -> RequestError | None:
    """Stops DNS rebinding: a page that points its own name at 127.0.0.1 is same-origin, and only `Host` shows it."""
    if "*" in access.hosts or not is_loopback((scope.get("server") or ("",))[0]):
        return None
    for host in Headers(scope=scope).getlist("host"):
        name = _hostname(host)
        if not name or not (is_loopback(name) or name in map(_hostname, access.hosts)):
            advice = "use 127.0.0.1, or serve with --allow-host NAME"
            return RequestError(f"the Host {host!r} is not this machine; {advice}", None, "foreign_host")
    return None


def foreign_origin(access: Access, scope: Scope) -> RequestError | None:
    """Stops CSRF: a page can post a form anywhere with no preflight, so omitting CORS headers is not enough."""
    headers = Headers(scope=scope)
    for origin in headers.getlist("origin"):
        authority = origin.partition("://")[2]
        allowed = {each.lower().rstrip("/") for each in access.origins} & {"*", origin.lower()}
        if not (allowed or is_loopback(_hostname(authority)) or (authority and authority == headers.get("host"))):
            advice = "serve with --allow-origin URL to let it in"
            return RequestError(f"a page from {origin!r} may not use this server; {advice}", None, "foreign_origin")
    return None


def wrong_key(access: Access, scope: Scope) -> RequestError | None:
    if not access.key or scope["path"] in _PUBLIC_PATHS:
        return None
    headers = Headers(scope=scope)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = (token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    # Digests all have the same length, so the comparison's timing does not leak even the length of the key.
    wanted = hashlib.sha256(access.key.encode(errors="surrogateescape")).digest()
    if any(hmac.compare_digest(hashlib.sha256(each.encode("latin-1")).digest(), wanted) for each in offered):
        return None
    fault = "this is not the server's API key" if any(offered) else "this server needs an API key"
    return RequestError(f"{fault}; send it as `Authorization: Bearer KEY` or as x-api-key", None, "invalid_api_key")


def _hostname(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority.lower()[:300])
    return found[1] or found[2] if found and len(authority) <= 300 else ""
