"""An evaluation, and its figures in words."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from thinkstrict.extraction.evaluation.shares import Share, interval, percent

Json = Mapping[str, Any]
_SIGNIFICANT = 0.05
_MOST_FIELDS = 40
_FAULTS = {"wrong": "wrong", "invented": "invented", "missed": "missed", "failed": "in inputs that failed"}


class Evaluation(dict[str, Any]):
    """What `evaluate --json` prints. Each key is an attribute too, and `print` gives the command's text."""

    right: int
    of: int
    share: float
    threshold: float | None  # these two only with `precision`
    accepted: float

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"this evaluation has no {name}; it has {', '.join(self)}")
        return self[name]

    def __str__(self) -> str:
        blocks = [summary(self), _fields(self), _confused(self), change(self), promise(self), closing(self)]
        return "\n\n".join(filter(None, map("\n".join, blocks)))

    def __repr__(self) -> str:
        return f"<Evaluation: {as_share(self)} right>"


def as_share(counts: Json) -> Share:
    return Share(counts["right"], counts["of"], *counts["interval"])


def shown(value: Any, most: int = 60) -> str:
    text = "(absent)" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def faults(counts: Json) -> str:
    return ", ".join(f"{counts[name]:,} {words}" for name, words in _FAULTS.items() if counts[name])


def summary(figures: Json) -> Iterator[str]:
    yield f"Values right: {as_share(figures)}"
    if figures["inputs"]["of"] != figures["of"]:
        yield f"Inputs with every labelled value right: {as_share(figures['inputs'])}"
    if errors := faults(figures):
        yield f"Errors: {errors}"
    if (unchecked := figures["unchecked"]) and unchecked["of"]:
        yield f"Right, of the values that are not marked for checking: {as_share(unchecked)}"
    if figures["picked"]:
        yield f"{figures['picked']:,} of the values were picked by a person, so these are not the shares of all values."
    if overall := figures["estimate"]:
        yield f"Of all the run's values, about {percent(overall['share'])} are right {interval(*overall['interval'])}."


def change(figures: Json) -> Iterator[str]:
    if not (against := figures.get("against")):
        return
    fixed, broken = against["fixed"], against["broken"]
    yield f"Against {against['run']}, with {as_share(against['before'])}: {fixed:,} fixed, {broken:,} broken."
    odds = "p < 0.001" if against["p"] < 0.001 else f"p = {against['p']:.2g}"
    if against["p"] < _SIGNIFICANT:
        yield f"This run is {'better' if fixed > broken else 'worse'}, by more than chance ({odds})."
    elif fixed or broken:
        yield f"That may well be chance ({odds})."
    if len(figures["fields"]) > 1:
        for each in against["fields"][:_MOST_FIELDS]:
            yield f"  {each['name']}: {each['fixed']:,} fixed, {each['broken']:,} broken"


def promise(figures: Json) -> Iterator[str]:
    if "precision" not in figures:
        return
    wanted, count = f"{100 * figures['precision']:g}%", figures["sample"]
    if figures["threshold"] is not None:
        least = figures["threshold"]
        yield f"Threshold for {wanted}: confidence {least:.6g}, which {percent(figures['accepted'])} of values pass."
        yield f"Right, of the labelled values that pass: {as_share(figures['passed'])}"
        yield f"In new inputs like these, on average at least {wanted} of an input's passing values are right."
        yield f"The chance that these labels gave a threshold for which that is false is at most {figures['risk']:.0%}."
    elif figures["needed"]:
        yield f"No threshold for {wanted}: there are too few labels."
        yield f"It takes about {figures['needed']:,} inputs with a fair sample of labels, and there are {count:,}."
    else:
        yield f"No threshold for {wanted}: even the surest values are not clearly that often right."
        yield "More labels are unlikely to change that. Ask for less, or improve the answers, as with examples."
    if figures["threshold"] is None and figures["picked"]:
        yield "Values that a person picked don't count. Label random inputs whole, or do the spot check in review."


def closing(figures: Json) -> Iterator[str]:
    if asked := figures["asked"]:
        yield f"Time: {figures['seconds']:,.1f} s for {asked:,} asked, {figures['seconds'] / asked:,.2f} s each"
    else:
        yield "Time: none was taken, as all replies were stored"
    yield from (f"Note: {each}" for each in figures["notes"])


def _fields(figures: Json) -> Iterator[str]:
    if len(fields := figures["fields"]) < 2:
        return
    rows = [(each["name"], str(as_share(each)), faults(each)) for each in fields[:_MOST_FIELDS]]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    yield "By field, worst first:"
    yield from (f"  {name:{widths[0]}}  {share:{widths[1]}}  {errors}".rstrip() for name, share, errors in rows)
    if len(fields) > len(rows):
        yield f"  and {len(fields) - len(rows):,} more"


def _confused(figures: Json) -> Iterator[str]:
    if figures["confused"]:
        yield "Most confused:"
    for each in figures["confused"]:
        field = f"{each['field']}: " if len(figures["fields"]) > 1 else ""
        yield f"  {each['count']:>3} × {field}{shown(each['expected'])} was answered as {shown(each['given'])}"
