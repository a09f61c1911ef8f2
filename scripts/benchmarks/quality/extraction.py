"""Extracts fields from messy documents.

The arms measure the effect of thinking, of showing the schema in the prompt, of the JSON layout and of the schema's
wording.
"""

import contextlib
import json
from collections.abc import Iterator
from decimal import Decimal

from pydantic import TypeAdapter

from scripts.benchmarks.harness.client import Json, Server
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.harness.shorthand import NUMBER, TEXT, Schema, one_of, record
from scripts.benchmarks.quality.documents import DOCUMENTS, TUNED_ON, Document
from scripts.benchmarks.quality.shares import share
from thinkstrict.prompt.ask import Constraint
from thinkstrict.prompt.constraints import NULL_HINT, describe

_DATE = TEXT | {"format": "date"}
_CURRENCIES = ("EUR", "USD", "GBP")
_FIELDS = Document._fields[1:]
_REQUEST = "Extract the issuer, date of issue, total, currency and reference number of this document as JSON."
_ANSWER_TOKENS = 128


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


_FAIR = record(
    issuer=TEXT,
    date=_or_null(_DATE),
    total=_or_null(NUMBER),
    currency=_or_null(one_of(*_CURRENCIES, "other")),
    reference=_or_null(TEXT),
)
_ABSENT = {"description": "null if the document does not give it"}
_UNLISTED = {"description": "other for any currency that is not listed; null if the document has no amount"}
_WORDING = {"date": _ABSENT, "total": _ABSENT, "currency": _UNLISTED, "reference": _ABSENT}
_DESCRIBED = record(**{name: _WORDING.get(name, {}) | schema for name, schema in _FAIR["properties"].items()})
_RIGID = record(
    issuer=TEXT, date=_DATE, total=TypeAdapter(Decimal).json_schema(), currency=one_of(*_CURRENCIES), reference=TEXT
)
_UNHINTED = {
    "schema_in_prompt": False,
    "preface": describe(Constraint("json_schema", _FAIR, "json_schema")).replace(f"\n{NULL_HINT}", "") + "\n\n",
}
#: Ordered so that each arm finds most of its prompt already in the KV cache.
ARMS: dict[str, Json] = {
    "thought": {"think": True},
    "thought, no line on null": {"think": True} | _UNHINTED,
    "thought, schema hidden": {"think": True, "schema_in_prompt": False},
    "no thought": {},
    "no thought, flexible layout": {"json_whitespace": "flexible"},
    "no thought, no line on null": _UNHINTED,
    "no thought, schema hidden": {"schema_in_prompt": False},
    "no thought, rigid schema": {"json_schema": _RIGID},
    "no thought, described schema": {"json_schema": _DESCRIBED},
}


def extract(server: Server, document: Document, budget: int) -> Iterator[Json]:
    for arm, fields in ARMS.items():
        thought: Json = {"reasoning_budget_tokens": budget, "max_tokens": budget + _ANSWER_TOKENS}
        usual: Json = {"json_schema": _FAIR, "think": False, "temperature": 0, "max_tokens": _ANSWER_TOKENS}
        body = usual | fields | (thought if "think" in fields else {})
        reply = server.ask(f"{body.pop('preface', '')}{_REQUEST}\n\n{document.text}", **body)
        found = json.loads(reply["content"]) if reply["thinkstrict"]["valid"] else {}
        yield {
            "arm": arm,
            "answer": reply["content"],
            "thought": reply.get("reasoning_content"),
            "valid": reply["thinkstrict"]["valid"],
            "right": [name for name in found if is_right(name, found[name], getattr(document, name))],
            "overruled": reply["thinkstrict"]["overruled"],
            "tokens": reply["usage"]["completion_tokens"],
            "cut": reply["thinkstrict"]["thought_ended_by"] == "budget",
        }


def is_right(name: str, found: object, label: object) -> bool:
    if found is None or label is None:
        return found is label
    if name == "total":
        with contextlib.suppress(ArithmeticError):
            return Decimal(str(found)) == Decimal(str(label))
    # A substring is enough: "Oakley Plumbing, Leeds" matches "Oakley", and "No. 00871" matches "00871".
    return str(label).lower() in str(found).lower() if name in ("issuer", "reference") else found == label


def report(results: list[Json]) -> str:
    lines = []
    for arm in ARMS:
        own = [each for each in results if each["arm"] == arm]
        counts = [sum(name in each["right"] for each in own) for name in _FIELDS]
        tokens = round(sum(each["tokens"] for each in own) / len(own))
        cut = sum(each["cut"] for each in own)
        held_out = sum(len(each["right"]) for each in own if each["case"] >= len(TUNED_ON))
        marks = [name in each["right"] for each in own for name in _FIELDS]
        valid = sum(each["valid"] for each in own)
        labels = [getattr(DOCUMENTS[each["case"]], name) for each in own for name in each["right"]]
        found = [*counts, labels.count(None), labels.count("other")]
        lines.append([arm, valid, share(marks), held_out, *found, _flagged(own), tokens, cut])
    columns = ["held out", *_FIELDS, "null", "other", "overruled: wrong, right", "tokens a document", "thoughts cut"]
    return table(["", "valid", "right fields", *columns], lines)


def _flagged(results: list[Json]) -> str:
    marks = [pointer[1:] in each["right"] for each in results for pointer in each["overruled"]]
    return f"{marks.count(False)}, {marks.count(True)}"
