"""Formats the speed benchmark's results as Markdown tables and an SVG chart."""

from collections.abc import Callable

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.peer import DEFAULTS, OURS
from scripts.benchmarks.harness.results import svg, table
from scripts.benchmarks.speed.jobs import HELD_OUT

ANSWER, THOUGHT, TOGETHER, FREE = "answer only", "thought of 128, then answer", "the same, several at once", "free text"
UNDRAFTED, BEST = "thinkstrict, no drafts", "llama-server, n-gram drafts"
_COLOURS = {OURS: "#0969da", UNDRAFTED: "#80b3ec", BEST: "#6e7781", DEFAULTS: "#afb8c1"}


def _rows(results: list[Json]) -> dict[str, list[Json]]:
    """The results of each row's first round, which has every job. Later rounds only measure run-to-run variation."""
    first = {each["row"]: each["round"] for each in reversed(results)}
    rows = (row for row in (ANSWER, THOUGHT, TOGETHER, FREE) if row in first)
    return {row: [each for each in results if (each["row"], each["round"]) == (row, first[row])] for row in rows}


def _total(results: list[Json], who: str, figure: str) -> float:
    return float(sum(each[figure] for each in results if each["who"] == who))


def _ratio(results: list[Json], slower: str, faster: str = OURS) -> str:
    def time(who: str) -> float:
        seconds = _total(results, who, "seconds")
        # Free text has no answer to finish, so its time per token is compared.
        return seconds / _total(results, who, "tokens") if seconds and results[0]["row"] == FREE else seconds

    return f"{time(slower) / time(faster):.2f}×" if time(slower) and time(faster) else ""


def tables(results: list[Json]) -> str:
    rows = _rows(results)
    held_out = {job.name for job in HELD_OUT}

    def both(results: list[Json], keep: Callable[[Json], bool]) -> str:
        kept = list(filter(keep, results))
        return " / ".join(filter(None, [_ratio(kept, DEFAULTS), _ratio(kept, BEST)]))

    ratios = [
        [
            row,
            _ratio(own, DEFAULTS),
            _ratio(own, BEST),
            both(own, lambda each: each["jobs"][0] in held_out),
            _ratio(own, DEFAULTS, UNDRAFTED),
            _ratio(own, UNDRAFTED),
        ]
        for row, own in rows.items()
    ]
    totals = [
        [row, who, *(f"{_total(own, who, figure):.0f}" for figure in ("seconds", "prompt_seconds", "tokens", "passes"))]
        for row, own in rows.items()
        for who in _COLOURS
        if _total(own, who, "seconds")
    ]
    repeats: dict[tuple[str, str], dict[int, list[Json]]] = {}
    for each in results:
        repeats.setdefault((each["row"], each["jobs"][0]), {}).setdefault(each["round"], []).append(each)
    spread = [
        [*trial, *(", ".join(_ratio(run, who) for run in runs.values()) for who in (DEFAULTS, BEST))]
        for trial, runs in repeats.items()
        if len(runs) > 1
    ]
    memory = {who: max(each["megabytes"] for each in results if each["who"] == who) for who in (OURS, DEFAULTS)}
    invalid = [f"{each['who']} on {each['jobs']}" for each in results if not each["valid"]]
    return "\n\n".join(
        [
            table(["", "against its defaults", "against its best", "held-out jobs", "layout", "drafts"], ratios),
            table(["", "server", "seconds", "of those, prompt", "tokens", "passes"], totals),
            table(["", "job", "against its defaults, each run", "against its best"], spread),
            f"Most memory: {memory[OURS]:.0f} MB for thinkstrict, {memory[DEFAULTS]:.0f} MB for llama-server.",
            f"Invalid answers: {'; '.join(invalid) or 'none'}.",
        ]
    )


def chart(results: list[Json]) -> str:
    shapes = [
        '<text x="12" y="22" font-weight="bold">Wall time, as a share of llama-server\'s (shorter is better)</text>'
    ]
    top = 34
    for row, own in _rows(results).items():
        shapes.append(f'<text x="12" y="{top + 16}" font-weight="bold">{row}</text>')
        top += 24
        for who, colour in _COLOURS.items():
            if share := _total(own, who, "seconds") / _total(own, DEFAULTS, "seconds"):
                shapes += [
                    f'<text x="210" y="{top + 12}" text-anchor="end">{who}</text>',
                    f'<rect x="218" y="{top}" width="{380 * share:.0f}" height="15" fill="{colour}"/>',
                    f'<text x="{224 + 380 * share:.0f}" y="{top + 12}">{share:.0%}</text>',
                ]
                top += 19
    return svg(690, top + 10, shapes)
