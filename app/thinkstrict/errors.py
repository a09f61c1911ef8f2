"""The errors that several packages raise. Each message says what is wrong, where, and what to do."""

_QUOTED = 1000  # characters kept from each end of a message that quotes something huge

USE_WSL = "on Windows this runs in WSL; set that up with `wsl --install`, and install thinkstrict inside it"


class Error(Exception):
    """The base of every error that thinkstrict raises."""


class ArgumentError(Error, TypeError, ValueError):
    """An argument is unknown, or has the wrong type or value. `param` is its name, with which the message starts."""

    def __init__(self, message: str, param: str = "") -> None:
        super().__init__(message)
        self.param = param


class ModelError(Error):
    """A model can't be found, fetched or loaded."""


class RequestError(Error):
    """A request was refused, or failed. `param` is the field at fault, and `code` names the cause."""

    overflow: tuple[int, int] | None = None  # for a prompt that is too long: its tokens, and the most that fit

    def __init__(self, message: str, param: str | None = None, code: str | None = None) -> None:
        if len(message) > 2 * _QUOTED:
            message = f"{message[:_QUOTED]} … {message[-_QUOTED:]}"
        super().__init__(message)
        self.param = param
        self.code = code


class UnavailableError(RequestError):
    """The server or its worker is down or busy, so the same request may work later."""


class RunError(Error):
    """A run of `batch` or `extract` can't go on, or can't update its table. What it has answered so far is stored."""
