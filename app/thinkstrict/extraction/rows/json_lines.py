"""Reads JSON Lines."""

import json
from collections.abc import Iterable, Iterator

import pydantic_core

from thinkstrict.errors import RunError
from thinkstrict.extraction import exact
from thinkstrict.extraction.json_faults import json_fault
from thinkstrict.extraction.rows.record import Record


def read_json_lines(lines: Iterable[str], name: str) -> Iterator[Record]:
    first = True
    for number, line in enumerate(lines, 1):
        if not (text := line.lstrip("\ufeff").strip()):  # files that were joined keep their byte-order marks
            continue
        if first and (text.startswith("[") or text == "{"):
            flatten = "'.[]'" if text.startswith("[") else "."
            raise RunError(f"{name} is JSON, but not one object a line; convert it with jq -c {flatten}")
        first = False
        yield _record(number, text)


def _record(number: int, text: str) -> Record:
    try:
        values = exact.loads(text)
        pydantic_core.from_json(text, allow_inf_nan=False)  # refuses what only Python takes: NaN, half a surrogate pair
    except json.JSONDecodeError as error:
        return Record(number, error=f"{json_fault(error)} at column {error.colno}")
    except (ValueError, RecursionError) as error:
        return Record(number, error=f"not JSON ({str(error).replace('line 1 ', '')})")
    if not isinstance(values, dict):
        return Record(number, error='not an object, such as {"text": "…"}')
    return Record(number, values)
