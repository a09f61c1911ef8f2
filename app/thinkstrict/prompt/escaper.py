"""Keeps a request's text from being read as markup, by the template or by the tokeniser."""

import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from thinkstrict.engine.protocol.job import Segment


class SpecialTokenEscaper:
    """Swaps special spellings for placeholders before rendering, and puts them back afterwards as plain text."""

    def __init__(self, spellings: Iterable[str], switches: Iterable[str] = ()) -> None:
        options = [re.escape(spelling) for spelling in sorted(spellings, key=len, reverse=True)]
        # A switch such as /no_think is meant where it stands alone, and not in example.com/thinkpad.
        options += [rf"(?<=\S){re.escape(word)}|{re.escape(word)}(?![\s.]|\Z)" for word in switches]
        self._special = re.compile("|".join(options) or r"(?!)")
        self._mark = f"Z{secrets.token_hex(8)}"  # letters and digits, which every filter leaves alone
        self._placeholder = re.compile(rf"{self._mark}([0-9a-f]+)Z", re.IGNORECASE)

    def escape(self, value: Any) -> Any:
        """A copy of a text, or of any JSON value, with placeholders."""
        if isinstance(value, str):
            return self._special.sub(lambda found: f"{self._mark}{found[0].encode().hex()}Z", value)
        if isinstance(value, Mapping):
            return {self.escape(key): self.escape(item) for key, item in value.items()}
        return [self.escape(item) for item in value] if isinstance(value, list | tuple) else value

    def restore(self, segments: Iterable[Segment]) -> Iterator[Segment]:
        for segment in segments:
            for index, part in enumerate(self._placeholder.split(segment.text)):
                if index % 2:
                    yield Segment(bytes.fromhex(part).decode(errors="replace"), markup=False)
                elif part:
                    yield Segment(part, segment.markup)
