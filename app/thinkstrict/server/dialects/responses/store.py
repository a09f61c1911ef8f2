"""Keeps recent responses in memory, for `previous_response_id` and `item_reference`."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cachetools import TTLCache

from thinkstrict.errors import RequestError
from thinkstrict.server import limits
from thinkstrict.server.respond import Json

_ID_DIGITS = 24  # an item's id has its response's digits, and then its place in the output


class _Stored(NamedTuple):
    response: str  # as JSON, so that its size is known
    input: str  # the whole conversation before it, so that it needs no other response


class ResponseStore:
    def __init__(self, most_bytes: int = limits.STORED_BYTES, clock: Callable[[], float] = time.monotonic) -> None:
        """With `most_bytes` of 0 nothing is kept, as under Ray, where the next request may go to another replica."""
        self.keeps = most_bytes > 0
        self._lock = threading.Lock()
        self._stored = TTLCache[str, _Stored](most_bytes, limits.STORED_SECONDS, clock, _size)

    def add(self, response: Mapping[str, Any], input: list[Json]) -> bool:
        """Returns False if it is too large to keep."""
        stored = _Stored(json.dumps(response), json.dumps(input))
        if fits := _size(stored) <= self._stored.maxsize:
            with self._lock:
                self._stored[response["id"]] = stored
        return fits

    def response(self, id: str) -> Json:
        response: Json = json.loads(self._find(id, id, None, "not_found").response)
        return response

    def delete(self, id: str) -> None:
        self.response(id)
        with self._lock:
            self._stored.pop(id, None)

    def conversation(self, id: str) -> list[Json]:
        """A response's input and output items."""
        stored = self._find(id, id, "previous_response_id", "previous_response_not_found")
        return [*json.loads(stored.input), *json.loads(stored.response)["output"]]

    def item(self, id: str, place: str) -> Json:
        stored = self._find(f"resp_{id.partition('_')[2][:_ID_DIGITS]}", id, place, "not_found")
        items: list[Json] = [each for each in json.loads(stored.response)["output"] if each["id"] == id]
        if not items:
            raise self._gone(id, place, "not_found")
        return items[0]

    def _find(self, key: str, id: str, place: str | None, code: str) -> _Stored:
        with self._lock:
            if (stored := self._stored.get(key)) is None:
                raise self._gone(id, place, code)
            self._stored[key] = stored  # one that is in use does not grow old
        return stored

    def _gone(self, id: str, place: str | None, code: str) -> RequestError:
        why = "this server keeps only recent responses, in memory" if self.keeps else "under Ray no response is kept"
        advice = "send store: false, and the earlier items themselves in input"
        return RequestError(f"{id!r:.80} was not found, since {why}; {advice}", place, code)


def _size(stored: _Stored) -> int:
    return sum(map(len, stored))
