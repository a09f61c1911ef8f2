"""A scripted model that means one JSON value, and finds its way back to it when the grammar picks another key."""

import json

import numpy as np

from grammars.cursor import JsonCursor
from tests.scripted import Continues


def dump(value):
    return json.dumps(value, ensure_ascii=False)


class Means:
    """Wants `before`, the value with its keys in the order that they have here, and then `after`."""

    def __init__(self, value, before="", after=""):
        self.value, self.before, self.after = value, before.encode(), after

    def __call__(self, words, tokens, slot):
        text = b"".join(words.pieces[token] for token in tokens).rpartition(b"assistant\n")[2]
        cursor = JsonCursor()
        roles = [None, *(lexeme.role for lexeme in cursor.read(text[len(self.before) :]))]
        start = self.before + text[len(self.before) : len(self.before) + cursor.offset - len(cursor.pending_text)]
        try:
            rests = [""] if cursor.done else list(self._rests(cursor, start, roles[-1]))
        except (LookupError, TypeError):  # a draft has led it astray
            return np.zeros(words.size, dtype=np.float32)
        if cursor.pending == "string" and not rests[0].lstrip().encode().startswith(cursor.pending_text):
            start, rests = text, ['"']  # a string that it was steered into is closed
        return Continues(*(start.decode(errors="ignore") + rest + self.after for rest in rests))(words, tokens, slot)

    def _rests(self, cursor, start, last):
        """The texts that finish the value from the last whole lexeme. There is one for each key that may be next."""
        value, outer = self.value, ""
        for container in cursor.containers[:-1]:
            outer = _members(value, _left(value, container), True) + outer
            value = value[container.step]
        if not cursor.containers:
            yield dump(value)
            return
        top = cursor.containers[-1]
        left, space = _left(value, top), " " * start.endswith((b",", b":"))
        if cursor.at_key:
            for first in left or [None]:
                yield space + _members(value, sorted(left, key=lambda key: key != first), False) + outer
        elif last == "open" and not value:
            yield "]" + outer
        elif last in ("colon", "comma", "open"):
            yield space + dump(value[top.step]) + _members(value, left, True) + outer
        elif last == "key":
            yield ": " + dump(value[top.step]) + _members(value, left, True) + outer
        else:
            for first in left or [None]:
                yield _members(value, sorted(left, key=lambda key: top.is_object and key != first), True) + outer


def _left(value, container):
    return (
        [key for key in value if key not in container.keys]
        if container.is_object
        else range(container.step + 1, len(value))
    )


def _members(value, steps, has_previous):
    is_object = isinstance(value, dict)
    members = [f"{dump(step)}: " * is_object + dump(value[step]) for step in steps]
    return ", " * bool(has_previous and members) + ", ".join(members) + "]}"[is_object]
