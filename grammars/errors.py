"""The one error that compiling a constraint raises."""


class GrammarError(ValueError):
    """A constraint that can't be enforced. The message gives the place, the cause and what to do.

    `pointer` is the place alone: a JSON pointer such as `#/properties/id`, or a line and column in a text.
    """

    def __init__(self, message: str, pointer: str = "") -> None:
        super().__init__(message)
        self.pointer = pointer
