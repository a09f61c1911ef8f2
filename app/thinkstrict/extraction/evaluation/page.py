"""Writes an evaluation as one HTML page, which has no script and fetches nothing."""

import functools
import re
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from thinkstrict.documents.document import DocumentError
from thinkstrict.extraction import exact
from thinkstrict.extraction.document_store import source_of
from thinkstrict.extraction.evaluation import plots, wording
from thinkstrict.extraction.evaluation.sampling import Sample
from thinkstrict.extraction.evaluation.scored import Scored
from thinkstrict.extraction.evaluation.scoring import Score
from thinkstrict.extraction.evaluation.shares import percent
from thinkstrict.extraction.evaluation.wording import Evaluation
from thinkstrict.extraction.run import Run
from thinkstrict.extraction.storage import replacing

_MOST_ERRORS = 1000
_AROUND, _WHOLE = 100, 500  # characters on each side of a passage, and of an input that is shown from its start


class Excerpt(NamedTuple):
    title: str
    before: str
    text: str = ""
    after: str = ""


class _Error(NamedTuple):
    input: str
    score: Score
    excerpts: list[Excerpt]


def write_page(path: Path, evaluation: Evaluation, inputs: Sequence[Scored], sample: Sample, run: Run) -> None:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"percent": percent, "shown": _shown, "share": wording.as_share, "faults": wording.faults}
    template = environment.from_string((resources.files(__package__) / "page.html").read_text("utf-8"))
    text = template.render(
        figures=dict(evaluation),
        wording=wording,
        task=run.task,
        curve=plots.curve(sample),
        groups=plots.groups(sample),
        errors=list(_errors(inputs, run)),
        sample_size=len(sample.values),
        most=_MOST_ERRORS,
    )
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace")


def _shown(value: Any) -> str:
    text = "(absent)" if value is None else value if isinstance(value, str) else exact.dumps(value)
    return text if len(text) <= _WHOLE else f"{text[:_WHOLE]}…"


def _errors(inputs: Sequence[Scored], run: Run) -> Iterator[_Error]:
    """The surest first, since those are the ones that would go unchecked."""
    errors = [(index, score) for index, each in enumerate(inputs) for score in each.scores if score.fault]
    errors.sort(key=lambda each: -each[1].field.confidence if each[1].field else 0)
    text_of = functools.lru_cache(64)(lambda index: _text(inputs[index], run))
    for index, score in errors[:_MOST_ERRORS]:
        each = inputs[index]
        if score.fault == "failed":
            yield _Error(each.name, score, [Excerpt("The input failed", each.result.error or "")])
        else:
            yield _Error(each.name, score, _excerpts(score, text_of(index)))


def _text(each: Scored, run: Run) -> str:
    """What the evidence's offsets are in."""
    if not each.result.id:
        return str(each.case.content)
    try:
        return source_of(run, each.result).text
    except DocumentError:
        return ""


def _excerpts(score: Score, text: str) -> list[Excerpt]:
    excerpts = []
    if evidence := score.field and score.field.evidence:
        title = "The answer's evidence" + (f", page {evidence.page}" if evidence.page else "")
        is_there = text[evidence.start : evidence.end] == evidence.text
        excerpts.append(
            _around(title, text, evidence.start, evidence.end) if is_there else Excerpt(title, "", evidence.text)
        )
    if isinstance(score.expected, str) and not score.is_option and (words := score.expected.split()):
        pattern = r"(?<!\w)" + r"\s+".join(map(re.escape, words)) + r"(?!\w)"
        if found := re.search(pattern, text, re.IGNORECASE):
            excerpts.append(_around("The label's text", text, *found.span()))
    if text and not excerpts:
        excerpts.append(Excerpt("No evidence. The input" + (" begins" if len(text) > _WHOLE else ""), _shown(text)))
    return excerpts


def _around(title: str, text: str, start: int, end: int) -> Excerpt:
    """With the line before and the line after, as far as they are near."""
    before = "\n".join(text[max(start - _AROUND, 0) : start].split("\n")[-2:])
    after = "\n".join(text[end : end + _AROUND].split("\n")[:2])
    before, after = (
        (f"…{before}" if len(before) == _AROUND else before),
        (f"{after}…" if len(after) == _AROUND else after),
    )
    return Excerpt(title, before.lstrip(), text[start:end], after.rstrip())
