"""The commands' own errors, and how any error ends a command: in one line, and with an exit status."""

import re

import thinkstrict
from thinkstrict.errors import ArgumentError, Error, RequestError
from thinkstrict.options import flag_of


class CommandError(Error):
    """A file or an option is at fault."""


class FailedRowsError(Error):
    """A batch reached its end, and some of its rows have no answer."""


def exit_status(error: Error) -> int:
    if isinstance(error, thinkstrict.AnswerError | FailedRowsError):
        return 3
    return 4 if isinstance(error, thinkstrict.UnavailableError) else 1


def worded(error: Error) -> str:
    """The message, with flags where the Python API names keywords."""
    if isinstance(error, thinkstrict.AnswerError) and error.reply.finish_reason == "length":
        return "the answer was cut short; raise --max-tokens, or the server's --ctx"
    if isinstance(error, ArgumentError) and error.param != "prompt":
        return re.sub(rf"^{error.param}\b", flag_of(error.param.replace("files", "file")), str(error))
    if isinstance(error, RequestError) and error.code == "invalid_api_key":
        return f"{error}; give --api-key"
    return str(error)
