"""Talks to a server for `ask` and `batch`, and asks again when it is busy or was lost."""

import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any, Self

import httpx
import tenacity

from thinkstrict.cli.errors import AnswerError, CommandError, UnavailableError
from thinkstrict.cli.terminal import say

Json = dict[str, Any]

PAUSE = tenacity.wait_exponential(multiplier=0.25, max=30) + tenacity.wait_random(0, 0.25)
_CHAT = "/v1/chat/completions"
_PASSING = {429, 502, 503, 504}
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}


class RefusedError(CommandError):
    """The server answered with an error, and would do so again."""

    def __init__(self, error: Json, http_status: int | None = None) -> None:
        super().__init__(error["message"] + "; give --api-key" * (http_status == 401))
        self.http_status, self.param, self.code = http_status, error.get("param"), error.get("code")
        if self.code == "constraint_not_met":
            self.status = AnswerError.status


class BusyError(UnavailableError):
    """The server's queue is full."""


class Client:
    def __init__(self, root: httpx.URL, api_key: str | None, retries: int) -> None:
        self._root = root
        self._retries = retries
        self._reached = False  # until then, a refused connection is a wrong address, and waiting won't help
        self._waiting = False
        self._http = httpx.AsyncClient(
            base_url=root,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else None,
            timeout=httpx.Timeout(None, connect=30),  # a reply takes as long as the model thinks
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),  # an idle one may have been cut
            trust_env=root.host not in _LOOPBACK,  # a proxy can't reach this machine's loopback
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def health(self) -> Json:
        return self._object((await self._send("GET", "/health")).content, "status")

    async def complete(self, body: Json, retries: int | None = None) -> Json:
        return self._object((await self._send("POST", _CHAT, body, retries=retries)).content, "choices")

    async def stream(self, body: Json) -> AsyncGenerator[Json, None]:
        """A stream that breaks is not begun again, since its start has been shown."""
        response = await self._send("POST", _CHAT, body | {"stream": True}, stream=True)
        async with contextlib.aclosing(response):
            with contextlib.suppress(httpx.RequestError):
                async for line in response.aiter_lines():
                    if line == "data: [DONE]":
                        return
                    if line.startswith("data: "):
                        if error := _error_in(line := line.removeprefix("data: ")):
                            lost = error.get("code") == "worker_unavailable"
                            raise UnavailableError(error["message"]) if lost else RefusedError(error)
                        yield self._object(line, "choices")
        raise UnavailableError(f"the server at {self._root} broke off in the middle of its reply")

    async def _send(
        self, method: str, route: str, body: Json | None = None, *, stream: bool = False, retries: int | None = None
    ) -> httpx.Response:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, UnavailableError) and self._reached),
            stop=tenacity.stop_after_attempt(1 + (self._retries if retries is None else retries)),
            wait=PAUSE,
            before_sleep=self._announce,
            reraise=True,
        )
        content, headers = body and json.dumps(body), {"Content-Type": "application/json"}
        request = self._http.build_request(method, route, content=content or None, headers=headers)
        return await retrying(self._send_once, request, stream)

    async def _send_once(self, request: httpx.Request, stream: bool) -> httpx.Response:
        try:
            response = await self._http.send(request, stream=stream)
            self._reached = True
            if response.is_success:
                self._waiting = False
                return response
            await response.aread()
        except httpx.RequestError as lost:
            self._reached = self._reached or not isinstance(lost, httpx.ConnectError | httpx.ConnectTimeout)
            cause = str(lost).rstrip(".") or type(lost).__name__
            raise UnavailableError(f"the server at {self._root} does not answer ({cause})") from None
        status, own = response.status_code, _error_in(response.text)
        error = own or {"message": f"{request.url} answered {status} {response.reason_phrase}"}
        # A 500 that is not in our shape is a proxy's, such as Ray's when a replica dies.
        if status in _PASSING or (status == 500 and not own):
            raise (BusyError if status == 429 else UnavailableError)(error["message"])
        raise RefusedError(error, status)

    def _announce(self, state: tenacity.RetryCallState) -> None:
        if state.outcome and not self._waiting:  # once for all the requests that one outage hits
            self._waiting = True
            say(f"trying again: {state.outcome.exception()}")

    def _object(self, text: str | bytes, key: str) -> Json:
        with contextlib.suppress(ValueError):
            if isinstance(data := json.loads(text), dict) and key in data:
                return data
        raise CommandError(f"what answers at {self._root} is not a thinkstrict server; check --url")


def _error_in(text: str) -> Json | None:
    with contextlib.suppress(ValueError):
        match json.loads(text):
            case {"error": {"message": str()} as error}:
                return dict(error)
    return None
