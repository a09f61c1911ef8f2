"""The error that the workbench shows in place of failing."""


class Problem(Exception):
    """The message says what is wrong, where, and what to do."""
