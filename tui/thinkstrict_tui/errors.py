"""The error that the workbench shows in place of failing."""

from thinkstrict import Error


class Problem(Error):
    """The message says what is wrong, where, and what to do."""
