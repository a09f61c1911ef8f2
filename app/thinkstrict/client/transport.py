"""What the client needs of a model, whether that is in this process's worker or behind a URL."""

from collections.abc import AsyncGenerator
from typing import Any, NamedTuple, Protocol

Json = dict[str, Any]


class Health(NamedTuple):
    model: str  # the loaded one
    slots: int
    context: int


class Transport(Protocol):
    """Bodies and results are those of the HTTP API, so both ways give the same replies. A failure is a RequestError."""

    reached: bool  # until a server has answered once, a refused connection means a wrong address

    async def health(self) -> Health: ...

    async def models(self) -> list[Json]: ...

    def chunks(self, body: bytes) -> AsyncGenerator[Json, None]:
        """A streamed chat completion. Closing it cancels the request."""

    async def answer_now(self, id: str) -> None: ...

    async def close(self) -> None: ...
