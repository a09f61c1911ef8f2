"""An error on its way to the client, before a dialect gives it a shape."""

from typing import Any

from thinkstrict.engine.protocol.events import Cause, Failed

_END = 1000
_CAUSES: dict[Cause, tuple[int, str]] = {
    "request": (400, "invalid_request"),
    "context": (400, "context_length_exceeded"),
    "prefill": (400, "invalid_prefill"),
    "grammar": (400, "invalid_constraint"),
    "residual": (422, "constraint_not_met"),
    "worker": (503, "worker_unavailable"),
    "internal": (500, "internal_error"),
}


class ApiError(Exception):
    def __init__(self, message: str, param: str | None = None, status: int = 400, code: str | None = None) -> None:
        if len(message) > 2 * _END:  # it quotes something huge from the request
            message = f"{message[:_END]} … {message[-_END:]}"
        super().__init__(message)
        self.param = param
        self.status = status
        self.code = code

    @classmethod
    def of(cls, failure: Failed) -> "ApiError":
        return cls(failure.message, None, *_CAUSES[failure.cause])

    def openai(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}
