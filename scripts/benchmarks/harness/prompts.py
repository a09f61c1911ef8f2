"""Requests whose replies always run to `max_tokens`, for timing a known number of tokens."""

from scripts.benchmarks.harness.shorthand import INTEGER, TEXT, YES_NO, record

STORY = "Write a very long story about a lighthouse."
PEOPLE = "List 200 invented people as JSON."
ENDLESS = {"type": "array", "items": record(name=TEXT, age=INTEGER, retired=YES_NO), "minItems": 200}
