"""The errors that only a client raises."""

from typing import Any

from thinkstrict.client.reply import Reply
from thinkstrict.errors import Error, RequestError


class AnswerError(Error):
    """The model ran, but its answer was cut short or refused. `reply` has what it wrote, and no `value`."""

    def __init__(self, message: str, reply: Reply[None]) -> None:
        super().__init__(message)
        self.reply = reply

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.reply)


class UnavailableError(RequestError):
    """The server or its worker is down or busy, so the same request may work later."""
