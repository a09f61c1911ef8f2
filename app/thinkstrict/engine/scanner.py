"""Finds markers, such as stop strings or </think>, in streamed text."""

from collections.abc import Iterable


class Scanner:
    """Holds back text that may be the start of a marker, such as `</th`, and passes the rest on at once."""

    def __init__(self, markers: Iterable[str]) -> None:
        self._markers = [marker for marker in markers if marker]
        self._held = ""

    def push(self, text: str) -> tuple[str, str | None, str]:
        """Returns the text that is safe to pass on, the marker after it (or None), and the text after that marker."""
        text, self._held = self._held + text, ""
        found = [(at, marker) for marker in self._markers if (at := text.find(marker)) >= 0]
        if found:
            at, marker = min(found)
            return text[:at], marker, text[at + len(marker) :]
        clear = min((partial_start(text, marker) for marker in self._markers), default=len(text))
        self._held = text[clear:]
        return text[:clear], None, ""

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held


def partial_start(text: str | bytearray, marker: str | bytes) -> int:
    """Where the end of the text may be the start of the marker, or else the text's length."""
    starts = range(max(0, len(text) - len(marker) + 1), len(text))
    return next((at for at in starts if marker[: len(text) - at] == text[at:]), len(text))
