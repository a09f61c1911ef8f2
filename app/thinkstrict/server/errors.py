"""The HTTP status of each error code, and OpenAI's shape for an error."""

from typing import Any

from thinkstrict.errors import RequestError

#: Any other code is a 400.
_STATUSES: dict[str | None, int] = {
    "invalid_api_key": 401,
    "foreign_host": 403,
    "foreign_origin": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_large": 413,
    "constraint_not_met": 422,
    "queue_full": 429,
    "internal_error": 500,
    "unsupported": 501,
    "model_not_loaded": 503,
    "worker_unavailable": 503,
}


def status_of(error: RequestError) -> int:
    return _STATUSES.get(error.code, 400)


def openai_error(error: RequestError) -> dict[str, Any]:
    kind = "server_error" if status_of(error) >= 500 else "invalid_request_error"
    return {"error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}}
