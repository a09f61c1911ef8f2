"""Formats the trust benchmark's results as Markdown tables and an SVG chart."""

import itertools
from bisect import bisect_left, bisect_right

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.results import svg, table
from scripts.benchmarks.trust.asking import BOTH, GROUNDED, PLAIN, THOUGHT, TIMED

_COLOURS = {PLAIN: "#6e7781", GROUNDED: "#0969da", THOUGHT: "#bf8700", BOTH: "#1a7f37"}
_SURE = 0.9
_BANDS = (0.0, 0.25, 0.5, 0.75, 0.9, 1.01)


def fields_of(results: list[Json], arm: str, name: str | None = None) -> list[Json]:
    return [field for each in results if each["arm"] == arm and name in (None, each["set"]) for field in each["fields"]]


def auroc(fields: list[Json]) -> float | None:
    """The chance that a right field has more confidence than a wrong one. A tie counts half."""
    right, wrong = (sorted(each["confidence"] for each in fields if each["right"] is mark) for mark in (True, False))
    if not right or not wrong:
        return None
    return sum(bisect_left(wrong, each) + bisect_right(wrong, each) for each in right) / (2 * len(right) * len(wrong))


def _share(marks: list[bool]) -> str:
    return f"{sum(marks) / len(marks):.0%} of {len(marks)}" if marks else ""


def tables(results: list[Json]) -> str:
    sets = [None, *sorted({each["set"] for each in results})]
    rows = [
        [
            arm,
            name or "all",
            _share([each["right"] for each in own]),
            _share([each["filled"] for each in own if not each["given"]]),
            _share([not each["filled"] for each in own if each["given"]]),
            "" if (area := auroc(own)) is None else f"{area:.3f}",
            _share([each["right"] for each in own if each["confidence"] >= _SURE]),
        ]
        for arm in _COLOURS
        for name in sets
        if (own := fields_of(results, arm, name))
    ]
    header = ["", "set", "right", "absent, filled in", "given, left out", "AUROC", f"right, at {_SURE} or more"]
    bands = list(itertools.pairwise(_BANDS))
    calibration = [
        [arm, *(_share([each["right"] for each in own if low <= each["confidence"] < high]) for low, high in bands)]
        for arm in _COLOURS
        if (own := fields_of(results, arm))
    ]
    parts = [table(header, rows), table(["right, at a confidence", *(f"from {low}" for low, _ in bands)], calibration)]
    if timed := [each for each in results if each["arm"] == TIMED]:
        prompt, neither, both = (sum(each[name] for each in timed) for name in ("prompt", "neither", "both"))
        parts.append(
            f"Time with both on, over time with neither, on {len(timed)} documents: "
            f"{(prompt + both) / (prompt + neither):.2f}, or {both / neither:.2f} without the prompt's."
        )
    return "\n\n".join(parts)


def chart(results: list[Json]) -> str:
    """Fields are accepted from the highest confidence down."""

    def point(accepted: float, right: float) -> tuple[float, float]:
        return round(60 + 440 * accepted, 1), round(290 - 500 * (right - 0.5), 1)

    shapes = ['<text x="12" y="22" font-weight="bold">Share right among the fields accepted, by confidence</text>']
    for tenth in range(5, 11):
        _, y = point(0, tenth / 10)
        shapes.append(
            f'<path d="M60 {y}H500" stroke="#d0d7de"/><text x="54" y="{y + 4}" text-anchor="end">{tenth}0%</text>'
        )
    for fifth in range(6):
        shapes.append(f'<text x="{point(fifth / 5, 0)[0]}" y="308" text-anchor="middle">{fifth * 20}%</text>')
    shapes.append('<text x="280" y="328" text-anchor="middle">share of the fields accepted</text>')
    for place, (arm, colour) in enumerate(_COLOURS.items()):
        own = sorted(fields_of(results, arm), key=lambda each: -each["confidence"])
        totals = list(itertools.accumulate(each["right"] for each in own))
        counts = sorted({max(1, len(own) * step // 50) for step in range(2, 51)}) if own else []
        line = " ".join("{},{}".format(*point(n / len(own), max(totals[n - 1] / n, 0.5))) for n in counts)
        shapes.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        shapes.append(f'<text x="512" y="{60 + 20 * place}" fill="{colour}">{arm}</text>')
    return svg(640, 340, shapes)
