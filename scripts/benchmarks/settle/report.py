"""The table and the chart of a timed run."""

from typing import NamedTuple

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.results import svg, table
from scripts.benchmarks.settle.live import ALONE, BUDGET_SHARES, FULL, SETTLE


class _Total(NamedTuple):
    seconds: float
    tokens: float
    right: int
    fields: int


def _totals(results: list[Json], ways: list[str]) -> dict[str, _Total]:
    """Seconds and tokens are means over the cases."""
    return {
        way: _Total(
            sum(each["seconds"] for each in own) / len(own),
            sum(each["tokens"] for each in own) / len(own),
            sum(sum(each["right"]) for each in own),
            sum(len(each["right"]) for each in own),
        )
        for way in ways
        if (own := [each for each in results if each["way"] == way])
    }


def tables(results: list[Json]) -> str:
    totals = _totals(results, list(BUDGET_SHARES))
    rows = [
        [way, f"{own.right} of {own.fields}", f"{own.tokens:.0f}", f"{own.seconds / totals[SETTLE].seconds:.2f}"]
        for way, own in totals.items()
    ]
    endings = [each["ended_by"] for each in results if each["way"] == SETTLE]
    lines = [f"Of {len(endings)} thoughts, {endings.count('settled')} settled."]
    uncut = {each["case"] for each in results if each["way"] in ALONE.values() and each["ended_by"] != "budget"}
    if alone := list(_totals([each for each in results if each["case"] not in uncut], list(ALONE.values())).values()):
        tried, plain = (each.seconds / each.tokens for each in alone)
        lines.append(
            f"Asked again alone, unsettled thoughts took {tried / plain:.2f} times as long a token with trials."
        )
    return f"{table(['', 'right', 'tokens a case', 'time, over that of settle'], rows)}\n\n{' '.join(lines)}"


def chart(results: list[Json]) -> str:
    totals = _totals(results, list(BUDGET_SHARES))
    shapes = ['<text x="12" y="22" font-weight="bold">Share right, against time (the full budget is 100%)</text>']
    widest = max(each.seconds for each in totals.values()) / totals[FULL].seconds
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = 60 + 420 * share / widest, 290 - 250 * share
        shapes += [
            f'<path d="M60 {y}H480" stroke="#d0d7de"/><text x="54" y="{y + 4}" text-anchor="end">{share:.0%}</text>',
            f'<text x="{x:.0f}" y="308" text-anchor="middle">{share:.0%}</text>',
        ]
    for place, (way, own) in enumerate(totals.items()):
        x, y = 60 + 420 * own.seconds / totals[FULL].seconds / widest, 290 - 250 * own.right / own.fields
        colour, lift = "#0969da" if way == SETTLE else "#6e7781", 10 if place in (0, 1) else -18
        shapes += [
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>',
            f'<text x="{x:.0f}" y="{y - lift:.0f}" text-anchor="middle" fill="{colour}">{way}</text>',
        ]
    return svg(560, 320, shapes)
