"""The error that ends a command with one line."""


class CommandError(Exception):
    """The message says what is wrong and what to do."""
