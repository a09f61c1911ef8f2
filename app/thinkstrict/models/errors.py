"""The error of one source of a model."""

from thinkstrict.errors import ModelError


class SourceError(ModelError):
    """One source gave no model, and the next still may."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause
        self.remedy = remedy
