"""The HTTP status of each error code, and OpenAI's shape for an error."""

from typing import Literal

from typing_extensions import TypedDict

from thinkstrict.errors import RequestError

#: Any other code is a 400.
_STATUSES: dict[str | None, int] = {
    "invalid_api_key": 401,
    "foreign_host": 403,
    "foreign_origin": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "too_large": 413,
    "unsupported_encoding": 415,
    "constraint_not_met": 422,
    "queue_full": 429,
    "internal_error": 500,
    "unsupported": 501,
    "model_not_loaded": 503,
    "worker_unavailable": 503,
}


class ErrorDetail(TypedDict):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    code: str | None


class ErrorReply(TypedDict):
    error: ErrorDetail


def status_of(error: RequestError) -> int:
    return _STATUSES.get(error.code, 400)


def openai_error(error: RequestError) -> ErrorReply:
    return {
        "error": {
            "message": str(error),
            "type": "server_error" if status_of(error) >= 500 else "invalid_request_error",
            "param": error.param,
            "code": error.code,
        }
    }
