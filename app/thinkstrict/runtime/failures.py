"""Turns a job's failure into the error that its request ends with."""

from thinkstrict.engine.protocol.events import Cause, Failed
from thinkstrict.errors import RequestError

_CODES: dict[Cause, str] = {
    "request": "invalid_request",
    "context": "context_length_exceeded",
    "prefill": "invalid_prefill",
    "grammar": "invalid_constraint",
    "residual": "constraint_not_met",
    "worker": "worker_unavailable",
    "internal": "internal_error",
}


def error_of(failure: Failed) -> RequestError:
    error = RequestError(failure.message, None, _CODES[failure.cause])
    error.overflow = failure.overflow
    return error
