"""The errors that end a command with one line, each with its exit status."""

from thinkstrict.errors import Error


class CommandError(Error):
    """The message says what is wrong and what to do."""

    status = 1


class AnswerError(CommandError):
    """The model ran, and gave no whole and valid answer."""

    status = 3


class UnavailableError(CommandError):
    """The server is down or busy. The same command may work later."""

    status = 4
