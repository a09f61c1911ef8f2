"""An evaluation's figures, as `evaluate --json` prints them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from thinkstrict.extraction import exact
from thinkstrict.extraction.calibration import uncalibrated
from thinkstrict.extraction.evaluation.cases import cases_of, corrections_of, replies_to
from thinkstrict.extraction.evaluation.sampling import Population, Sample, estimate, sample_of
from thinkstrict.extraction.evaluation.scored import Scored, scored, share_of
from thinkstrict.extraction.evaluation.scoring import Score, Scorer
from thinkstrict.extraction.evaluation.shares import Share, chance_of
from thinkstrict.extraction.labelled_files import FileFinder
from thinkstrict.extraction.run import Run

Json = dict[str, Any]
Values = Sequence[tuple[Scored, Score]]
_MOST_CONFUSED = 10


def figures_of(inputs: Sequence[Scored], sample: Sample, population: Population | None) -> Json:
    values = [(each, score) for each in inputs for score in each.scores]
    by_field = defaultdict(list)
    for each, score in values:
        by_field[score.name].append((each, score))
    fields = [{"name": name, **_counted(own)} for name, own in by_field.items()]
    whole = share_of((each, all(score.is_right for score in each.scores)) for each in inputs)
    judged = [(each, score) for each, score in sample.values if score.field]
    unchecked = [(each, score) for each, score in judged if score.field and not score.field.is_doubtful]
    overall = estimate(inputs, sample, population) if population and sample.picked else None
    return _counted(values) | {
        "inputs": _as_json(whole),
        "fields": sorted(fields, key=lambda each: (each["share"], -each["of"])),
        "confused": _confused(values),
        "unchecked": _as_json(_right(unchecked)) if judged else None,
        "picked": sample.picked,
        "estimate": overall and {"share": overall[0], "interval": list(overall[1:])},
        "errors": [_error(each, score) for each, score in values if score.fault],
    }


def figures_of_corrections(run: Run) -> Json | None:
    """How right a run was, by its own labels. None if it has none."""
    if not (labels := corrections_of(run)):
        return None
    cases = cases_of(labels, run.task.prompt, FileFinder())
    if not (inputs := list(scored(cases, replies_to(cases, run), Scorer(run.task.answer_schema)))):
        return None
    population = Population.of(run, inputs)
    return figures_of(inputs, sample_of(inputs, population), population)


def change_from(earlier: Sequence[Scored], inputs: Sequence[Scored]) -> Json:
    """On the inputs that both have. An item that only one of two lists should not have is right in the other."""
    before = {id(each.case.label): each for each in earlier}
    pairs = [(before[id(each.case.label)], each) for each in inputs if id(each.case.label) in before]
    gains, by_field, changes = Counter[Hashable](), defaultdict[str, Counter[bool]](Counter), []
    for old, new in pairs:
        was, now = ({score.place: score for score in each.scores} for each in (old, new))
        for place, score in (was | now).items():
            was_right, is_right = (place not in each or each[place].is_right for each in (was, now))
            if was_right != is_right:
                gains[new.case.content] += 1 if is_right else -1
                by_field[score.name][is_right] += 1
                texts = [exact.plain(each[place].given) if place in each else None for each in (was, now)]
                change = {"input": new.name, "field": score.name, "expected": exact.plain(score.expected)}
                changes.append(change | {"before": texts[0], "given": texts[1], "fixed": is_right})
    fields: list[Json] = [{"name": name, "fixed": each[True], "broken": each[False]} for name, each in by_field.items()]
    return {
        "inputs": len(pairs),
        "before": _as_json(_right((old, score) for old, _ in pairs for score in old.scores)),
        "fixed": sum(each[True] for each in by_field.values()),
        "broken": sum(each[False] for each in by_field.values()),
        "p": chance_of(gains.values()),
        "fields": sorted(fields, key=lambda each: each["fixed"] - each["broken"]),
        "changes": changes,
    }


def threshold_for(precision: float, sample: Sample, others: Sequence[float] | None) -> tuple[Json, float | None]:
    """Also returns it uncalibrated. `others` are the confidences of all values, where the sample is only of some."""
    from thinkstrict.extraction.evaluation.threshold import RISK, Search

    judged = [(each, score, score.field) for each, score in sample.values if score.field and score.field.confidence]
    numbers: dict[Hashable, int] = {}
    groups = [numbers.setdefault(each.case.content, len(numbers)) for each, *_ in judged]
    right = [score.is_right for _, score, _ in judged]
    search = Search([uncalibrated(field) for *_, field in judged], right, groups, sample.floor)
    found = search.threshold(precision)
    needed = search.needed(precision) if found is None else None
    passing = [] if found is None else [each for each in judged if uncalibrated(each[2]) >= found]
    threshold = min((field.confidence for *_, field in passing), default=None)
    accepted = len(passing) / len(sample.values) if passing else 0.0
    if others and threshold is not None:
        accepted = sum(each >= threshold for each in others) / len(others)
    figures = {"precision": precision, "risk": RISK, "threshold": threshold, "accepted": accepted}
    passed = _as_json(_right((each, score) for each, score, _ in passing)) if passing else None
    return figures | {"passed": passed, "sample": len(numbers), "needed": needed}, found


def _right(values: Iterable[tuple[Scored, Score]]) -> Share:
    return share_of((each, score.is_right) for each, score in values)


def _as_json(share: Share) -> Json:
    ratio = share.right / share.of if share.of else None
    return {"right": share.right, "of": share.of, "share": ratio, "interval": [share.low, share.high]}


def _counted(values: Values) -> Json:
    faults = Counter(score.fault for _, score in values)
    return _as_json(_right(values)) | {name: faults[name] for name in ("wrong", "invented", "missed", "failed")}


def _confused(values: Values) -> list[Json]:
    errors = (score for _, score in values if score.is_option and score.fault not in (None, "failed"))
    pairs = Counter((each.name, exact.dumps(each.expected), exact.dumps(each.given)) for each in errors)
    return [
        {"field": name, "expected": _plain(expected), "given": _plain(given), "count": count}
        for (name, expected, given), count in pairs.most_common(_MOST_CONFUSED)
    ]


def _plain(text: str) -> Any:
    return exact.plain(exact.loads(text))


def _error(each: Scored, score: Score) -> Json:
    values = {"expected": exact.plain(score.expected), "given": exact.plain(score.given)}
    confidence = score.field.confidence if score.field else None
    return {"input": each.name, "field": score.name, "fault": score.fault, **values, "confidence": confidence or None}
