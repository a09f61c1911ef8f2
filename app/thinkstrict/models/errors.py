"""The errors of naming and fetching a model. Cheap to import."""


class ModelError(Exception):
    """A model can't be named or fetched. The message is one line, and says what to do."""


class SourceError(ModelError):
    """One source gave no model, and the next still may."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}; {remedy}")
        self.cause = cause
        self.remedy = remedy
