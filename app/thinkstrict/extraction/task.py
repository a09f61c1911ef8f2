"""What a run asks of each input, and of which model."""

import functools
import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from thinkstrict.options import flag_of
from thinkstrict.replies import Reply

if TYPE_CHECKING:
    from thinkstrict.extraction.columns import Layout


@dataclass(frozen=True)
class Task:
    kind: Literal["batch", "extract"]
    prompt: str
    schema: Any  # a JSON schema, or None
    options: Mapping[str, Any]  # those that shape the answers, as JSON
    model: str
    fingerprint: str | None = None  # of the model's weights
    class_schema: Any = None  # as pydantic writes it. It names the task, so how a class is sent may change freely
    # A class, which is not stored. One gives an answer's value, or a ValueError, and the other that value as JSON.
    validate: Callable[[str], Any] | None = field(default=None, repr=False, compare=False)
    restate: Callable[[Reply[Any]], str] | None = field(default=None, repr=False, compare=False)

    @property
    def answer_schema(self) -> Any:
        return answer_schema(self.schema, self.options)

    @functools.cached_property
    def layout(self) -> "Layout":
        from thinkstrict.extraction.columns import Layout  # the schema libraries, which plain JSON Lines do without

        return Layout.of(self.answer_schema)

    @property
    def _named_schema(self) -> Any:
        return self.schema if self.class_schema is None else self.class_schema

    @property
    def has_fields(self) -> bool:
        return self.schema is not None or "regex" in self.options or "choice" in self.options

    @property
    def max_tokens(self) -> float:
        limit = self.options.get("max_tokens", -1)
        return math.inf if limit == -1 else int(limit)

    def digest(self, *, with_fingerprint: bool = False) -> str:
        """Stored lines have it, so what goes into it, and in which order, must stay as it is."""
        settings = {"prompt": self.prompt, "model": self.model, "schema": self._named_schema, **self.options}
        settings["fingerprint"] = self.fingerprint if with_fingerprint else None
        given = {name: value for name, value in settings.items() if value is not None}
        return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:16]

    def changes(self, earlier: "Task") -> list[str]:
        """Why the earlier task's answers are not this one's. A higher token limit spoils none that was finished."""
        found = []
        if self.prompt != earlier.prompt:
            found.append(f"--prompt was {earlier.prompt!r:.200}")
        if json.dumps(self._named_schema) != json.dumps(earlier._named_schema):  # the order of keys counts
            found.append(_schema_change(earlier._named_schema, self._named_schema))
        for name in {**earlier.options, **self.options}:
            was = earlier.options.get(name)
            if name == "examples" and was and was != self.options.get(name):
                found.append("--examples had other labels")
            elif was != self.options.get(name) and not (name == "max_tokens" and self.max_tokens >= earlier.max_tokens):
                found.append(f"{flag_of(name)} was " + ("at its default" if was is None else f"{was!r:.200}"))
        is_known = self.fingerprint and earlier.fingerprint
        if self.fingerprint != earlier.fingerprint if is_known else self.model != earlier.model:
            other = ", with other weights" if self.model == earlier.model else ""
            found.append(f"the model was {earlier.model}{other}")
        return found


def answer_schema(schema: Any, options: Mapping[str, Any]) -> Any:
    """What an answer must fit. Without a schema, it is a string."""
    if schema is not None:
        return schema
    if "grammar" in options:  # which may be a schema's text
        return True
    return {"type": "string"} | ({"enum": list(options["choice"])} if "choice" in options else {})


def _schema_change(earlier: Any, now: Any) -> str:
    if earlier is None or now is None:
        return "there was no schema" if earlier is None else "there was a schema"
    old: dict[str, Any]
    new: dict[str, Any]
    old, new = (each.get("properties", {}) if isinstance(each, dict) else {} for each in (earlier, now))
    names = [name for name in old | new if old.get(name) != new.get(name)]
    return f"the schema differed in {', '.join(names)}" if names else "the schema differed"
