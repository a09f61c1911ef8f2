"""Keeps strangers out: web pages, by their Host and Origin, and whoever lacks the key."""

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

_WITHOUT_KEY = {"/health", "/docs", "/openapi.json"}
_AUTHORITY = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """Who may use the server beside this machine's own programs and pages. `*` admits any host, or any origin."""

    key: str | None = field(default=None, repr=False)
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()


Check = Callable[[Access, Scope], RequestError | None]


class Guard:
    """Middleware that answers a request with the check's refusal, if it has one."""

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
    """A page can point its own name at 127.0.0.1, and is then of the same origin. Only `Host` gives it away."""
    if "*" in access.hosts or not is_loopback((scope.get("server") or ("",))[0]):
        return None
    for host in Headers(scope=scope).getlist("host"):
        name = _name(host)
        if not name or not (is_loopback(name) or name in map(_name, access.hosts)):
            advice = "use 127.0.0.1, or serve with --allow-host NAME"
            return RequestError(f"the Host {host!r} is not this machine; {advice}", None, "foreign_host")
    return None


def foreign_origin(access: Access, scope: Scope) -> RequestError | None:
    """A page may post a form to any address without asking first, so leaving CORS headers out is not enough."""
    headers = Headers(scope=scope)
    for origin in headers.getlist("origin"):
        authority = origin.partition("://")[2]
        allowed = {each.lower().rstrip("/") for each in access.origins} & {"*", origin.lower()}
        if not (allowed or is_loopback(_name(authority)) or (authority and authority == headers.get("host"))):
            advice = "serve with --allow-origin URL to let it in"
            return RequestError(f"a page from {origin!r} may not use this server; {advice}", None, "foreign_origin")
    return None


def wrong_key(access: Access, scope: Scope) -> RequestError | None:
    if not access.key or scope["path"] in _WITHOUT_KEY:
        return None
    headers = Headers(scope=scope)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offered = (token.strip() if scheme.lower() == "bearer" else "", headers.get("x-api-key", ""))
    # Digests have one length, so not even the key's length shows in the time.
    wanted = hashlib.sha256(access.key.encode(errors="surrogateescape")).digest()
    if any(hmac.compare_digest(hashlib.sha256(each.encode("latin-1")).digest(), wanted) for each in offered):
        return None
    fault = "this is not the server's API key" if any(offered) else "this server needs an API key"
    return RequestError(f"{fault}; send it as `Authorization: Bearer KEY` or as x-api-key", None, "invalid_api_key")


def _name(authority: str) -> str:
    found = _AUTHORITY.fullmatch(authority.lower()[:300])
    return found[1] or found[2] if found and len(authority) <= 300 else ""
