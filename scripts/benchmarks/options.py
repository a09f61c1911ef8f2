"""What a choice among 1,000 options costs against one among 10, in the server's CPU seconds on one thread.

    python -m scripts.benchmarks options MESSAGES.csv --model smollm2-135m

The options are two words each, drawn from the file's topics. The list is shown to the model, from the KV cache, or
is left out of the prompt, which leaves the cost of scoring alone.
"""

import argparse
import csv
import itertools
import random
from collections import defaultdict
from pathlib import Path

from scripts.benchmarks.harness.client import Json, ours, running
from scripts.benchmarks.harness.model import add_model_option
from scripts.benchmarks.harness.results import table

_SIZES = (10, 1000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("messages", type=Path)
    parser.add_argument("--count", type=int, default=10)
    add_model_option(parser)


def run(options: argparse.Namespace) -> None:
    with options.messages.open(encoding="utf-8", newline="") as file:
        messages = list(csv.DictReader(file))
    words, draw = sorted({word for each in messages for word in each["topic"].split("_")}), random.Random(0)
    names = list(dict.fromkeys("_".join(draw.sample(words, 2)) for _ in range(2 * max(_SIZES))))
    arms, seconds = list(itertools.product((True, False), _SIZES)), defaultdict[tuple[bool, int], float](float)
    with running([*ours(options.model, len(arms)), "--threads", "1"]) as server:
        for place, (is_shown, size) in itertools.product(range(options.count + 1), arms):
            prompt, began = f"Which topic is this message about?\n\n{messages[place]['text']}", server.cpu_seconds()
            asked: Json = {"guided_choice": names[:size], "schema_in_prompt": is_shown, "confidence": True}
            server.ask(prompt, **asked, think=False, temperature=0)
            if place:  # the first compiles the list and caches it
                seconds[is_shown, size] += server.cpu_seconds() - began
    rows = []
    for is_shown, label in ((True, "shown"), (False, "left out")):
        few, many = (seconds[is_shown, size] / options.count for size in _SIZES)
        rows.append([label, f"{few:.2f}", f"{many:.2f}", f"{many / few:.2f}"])
    print(table(["the list", *(f"{size:,} options" for size in _SIZES), "ratio"], rows))
