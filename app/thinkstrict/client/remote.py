"""Reaches a model over HTTP."""

import contextlib
import json
import ssl
from collections.abc import AsyncGenerator, Iterator

import httpx
from httpx_sse import EventSource

from thinkstrict.client.transport import Health, Json
from thinkstrict.errors import ArgumentError, RequestError, UnavailableError

_QUICK = 30.0  # seconds to connect, or for a route that generates nothing
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}
#: The code for a status that comes with no error of ours, as from a proxy. Ray's gives a 500 when a replica dies.
_CODES = {401: "invalid_api_key", 413: "too_large", 429: "queue_full"}
_CODES |= dict.fromkeys([500, 502, 503, 504], "worker_unavailable")


def server_root(url: str) -> httpx.URL:
    """Takes a URL with or without its scheme and its /v1."""
    if isinstance(url, str):
        with contextlib.suppress(httpx.InvalidURL):
            root = httpx.URL((url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1"))
            if root.scheme in ("http", "https") and root.host and (root.port or 0) < 2**16:
                return root
    raise ArgumentError(f"url {url!r} is not a server's address, such as http://127.0.0.1:8080", "url")


class Remote:
    def __init__(self, url: str, api_key: str | None) -> None:
        self.root = server_root(url)
        if api_key is not None and not (isinstance(api_key, str) and api_key.isascii() and api_key.isprintable()):
            raise ArgumentError(
                "api_key must be text with no line break or other character that HTTP can't carry", "api_key"
            )
        self.reached = False
        is_plain = self.root.scheme == "http" and self.root.host in _LOOPBACK
        self._http = httpx.AsyncClient(
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else True,  # it need not read every certificate
            base_url=self.root,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key and api_key.strip() else None,
            timeout=httpx.Timeout(None, connect=_QUICK),  # a reply takes as long as the model thinks
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),  # an idle one may have been cut
            trust_env=self.root.host not in _LOOPBACK,  # a proxy can't reach this machine's loopback
        )

    async def health(self) -> Health:
        health = await self._call("GET", "/health", "context")
        return Health(health["model"], health["slots"], health["context"])

    async def models(self) -> list[Json]:
        return list((await self._call("GET", "/v1/models", "data"))["data"])

    async def answer_now(self, id: str) -> None:
        await self._call("POST", f"/v1/requests/{id}/answer", "status")

    async def chunks(self, body: bytes) -> AsyncGenerator[Json, None]:
        headers = {"Content-Type": "application/json"}
        request = self._http.build_request("POST", "/v1/chat/completions", content=body, headers=headers)
        async with contextlib.aclosing(await self._send(request, stream=True)) as response:
            if "text/event-stream" not in response.headers.get("content-type", ""):
                raise self._stranger()
            with contextlib.suppress(httpx.RequestError):
                async for event in EventSource(response).aiter_sse():
                    if event.data == "[DONE]":
                        return
                    if error := _error_in(event.data):
                        raise error
                    if event.data:
                        yield self._object(event.data, "choices")
        raise UnavailableError(f"the server at {self.root} broke off in the middle of its reply")

    async def close(self) -> None:
        await self._http.aclose()

    async def _call(self, method: str, route: str, key: str) -> Json:
        return self._object((await self._send(self._http.build_request(method, route, timeout=_QUICK))).text, key)

    async def _send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        with self._connected():
            response = await self._http.send(request, stream=stream)
            self.reached = True
            if response.is_success:
                return response
            await response.aread()
        status = f"{request.url} answered {response.status_code} {response.reason_phrase}"
        raise _error_in(response.text) or RequestError(status, None, _CODES.get(response.status_code))

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as lost:
            self.reached = self.reached or not isinstance(lost, httpx.ConnectError | httpx.ConnectTimeout)
            cause = str(lost).rstrip(".") or type(lost).__name__
            advice = "" if self.reached else "; check the address, or start one with `thinkstrict serve`"
            raise UnavailableError(f"the server at {self.root} does not answer ({cause}){advice}") from None

    def _object(self, text: str, key: str) -> Json:
        with contextlib.suppress(ValueError):
            if isinstance(data := json.loads(text), dict) and key in data:
                return data
        raise self._stranger()

    def _stranger(self) -> RequestError:
        return RequestError(f"what answers at {self.root} is not a thinkstrict server; check the URL")


def _error_in(text: str) -> RequestError | None:
    with contextlib.suppress(ValueError):
        match json.loads(text):
            case {"error": {"message": str(message)} as error}:
                return RequestError(message, error.get("param"), error.get("code"))
    return None
