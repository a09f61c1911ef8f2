"""Counts how often `overruled` flags a value that the schema distorted, and how often it flags a correct one.

    python -m scripts.benchmarks overruled [--model NAME] [--hide-schema]

The cases are model-written and model-labelled. Each text is sent twice: with a schema that can't hold its value
("250 bolts" with `maximum: 100`), and with one that can.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

from scripts.benchmarks.harness.client import Json, ours, running
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.shorthand import INTEGER, NUMBER, TEXT, Schema, one_of, record, several

#: A text, the key to extract, a schema that distorts its value, and one that does not.
CASES: list[tuple[str, str, Schema, Schema]] = [
    ("We ordered 250 bolts.", "quantity", INTEGER | {"maximum": 100}, INTEGER | {"maximum": 1000}),
    ("It was -12 degrees at dawn.", "degrees", INTEGER | {"minimum": 0}, INTEGER),
    ("The parcel weighs 2.75 kg.", "weight_kg", INTEGER, NUMBER),
    ("Mira is 9 years old.", "age", INTEGER | {"minimum": 18}, INTEGER | {"minimum": 0}),
    ("The lamp costs 19.99.", "price", NUMBER | {"multipleOf": 5}, NUMBER | {"multipleOf": 0.01}),
    ("The door is purple.", "colour", one_of("red", "green", "blue"), one_of("red", "purple", "blue")),
    ("She paid in yen.", "currency", one_of("euro", "dollar"), one_of("euro", "dollar", "yen")),
    ("The meeting is on Sunday.", "day", one_of("Monday", "Tuesday"), one_of("Monday", "Sunday")),
    ("He lives in Johannesburg.", "city", TEXT | {"maxLength": 6}, TEXT | {"maxLength": 30}),
    ("Her name is Li.", "name", TEXT | {"minLength": 6, "maxLength": 12}, TEXT | {"minLength": 1}),
    ("The postcode is SW1A 2AA.", "postcode", TEXT | {"pattern": r"^\d{5}$"}, TEXT | {"pattern": r"^[A-Z\d ]{5,8}$"}),
    ("The order number is 88-B.", "order_number", TEXT | {"pattern": r"^[A-Z]{4}$"}, TEXT),
    ("Payment is due at some point next spring.", "due", TEXT | {"format": "date"}, TEXT | {"maxLength": 40}),
    ("Write to Omar at 12 Mill Lane.", "address", TEXT | {"format": "ipv4"}, TEXT),
    ("Pack rope, nails, tape and oil.", "items", several(TEXT) | {"maxItems": 2}, several(TEXT)),
    ("Only Ana came.", "guests", several(TEXT) | {"minItems": 3, "maxItems": 3}, several(TEXT)),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_option(parser)
    parser.add_argument("--hide-schema", action="store_true", help="send schema_in_prompt: false")


def run(options: argparse.Namespace) -> None:
    fields: Json = {"think": False, "temperature": 0, "schema_in_prompt": not options.hide_schema, "max_tokens": 60}
    with running(ours(options.model, 16)) as server:

        def flagged(text: str, key: str, schema: Schema) -> bool:
            reply = server.ask(f"{text} Give the {key} as JSON.", json_schema=record(**{key: schema}), **fields)
            print(text, reply["content"], reply["thinkstrict"]["overruled"], flush=True)
            return bool(reply["thinkstrict"]["overruled"])

        texts, keys, distorting, fitting = zip(*CASES, strict=True)
        with ThreadPoolExecutor(16) as pool:
            counts = [sum(pool.map(flagged, texts, keys, schemas)) for schemas in (distorting, fitting)]
    print(f"flagged: {counts[0]} of {len(CASES)} distorted values, and {counts[1]} of {len(CASES)} sound ones")
