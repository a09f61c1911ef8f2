"""The requests that are in flight: how many choices they have, and how to end the thought of one."""

from collections.abc import Callable, Sequence

from thinkstrict.errors import RequestError
from thinkstrict.runtime import limits


class InFlight:
    def __init__(self) -> None:
        self._choices = 0
        self._answer_now: dict[str, Callable[[], None]] = {}

    def add(self, names: Sequence[str], choices: int, answer_now: Callable[[], None]) -> Callable[[], None]:
        """Returns the function that removes the request again."""
        if self._choices + choices > limits.QUEUED_CHOICES:
            full = f"the queue is at its limit of {limits.QUEUED_CHOICES:,} choices; try again when some have ended"
            raise RequestError(full, None, "queue_full")
        self._choices += choices
        self._answer_now.update(dict.fromkeys(names, answer_now))

        def remove() -> None:
            self._choices -= choices
            for name in names:
                if self._answer_now.get(name) is answer_now:  # a later request may have taken the name
                    del self._answer_now[name]

        return remove

    def answer_now(self, name: str) -> None:
        if name not in self._answer_now:
            raise RequestError(f"no request with the id {name!r} is running on this server", "id", "not_found")
        self._answer_now[name]()
