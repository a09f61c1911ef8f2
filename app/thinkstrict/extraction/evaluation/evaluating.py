"""Scores a stored run against labels, and writes the page and the calibration that were asked for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from thinkstrict.errors import ArgumentError, RunError
from thinkstrict.extraction.calibration import Calibration, calibrated, uncalibrated
from thinkstrict.extraction.evaluation.cases import Case, replies_to
from thinkstrict.extraction.evaluation.figures import change_from, figures_of, threshold_for
from thinkstrict.extraction.evaluation.holding_out import is_held_out, is_self_taught
from thinkstrict.extraction.evaluation.sampling import Population, Sample, sample_of
from thinkstrict.extraction.evaluation.scored import Scored, scored
from thinkstrict.extraction.evaluation.scoring import Scorer
from thinkstrict.extraction.evaluation.wording import Evaluation
from thinkstrict.extraction.run import Run

NO_FAIR_SAMPLE = (
    "a calibration needs a fair sample, and these values were all picked by a person; "
    "label random inputs whole, or do the spot check in review"
)


def check_targets(options: Mapping[str, Any]) -> None:
    """So that no reply is asked for in vain, and that a slip overwrites neither labels nor replies."""
    if "output" in options and options["output"].suffix.lower() not in (".html", ".htm"):
        raise ArgumentError("output is the report's page, and must end in .html; replies go to --run", "output")
    for name in ("output", "save"):
        if name in options and (options[name].is_dir() or not options[name].parent.is_dir()):
            raise ArgumentError(f"{name}: {options[name]} is a folder, or is in one that does not exist", name)
    if (path := options.get("save")) is None:
        return
    if path.resolve() in (options[name].resolve() for name in ("run", "output") if name in options):
        raise ArgumentError(f"save: {path} is named twice; choose another name", "save")
    if path.exists() and path.stat().st_size:
        try:
            Calibration.read(path)
        except ArgumentError:
            raise ArgumentError(f"save: {path} exists, and is no calibration; choose another name", "save") from None


def evaluate(
    cases: Sequence[Case], run: Run, schema: Any, options: Mapping[str, Any], *, is_own: bool, timing: Mapping[str, Any]
) -> Evaluation:
    """With `is_own`, the labels are the run's corrections. `options` have their files opened, or as paths to write."""
    scorer, calibration = Scorer(schema), options.get("calibration")
    results = replies_to(cases, run)
    if calibration:
        calibration.refuse_other(run.task)
        results = [each and calibrated(each, calibration) for each in results]
    if not (inputs := list(scored(cases, results, scorer))):
        raise RunError(f"{run.output} has no reply to a labelled input, such as that of {cases[0].label.place}")
    population = Population.of(run, inputs, calibration) if is_own else None
    sample = sample_of(inputs, population)
    evaluation = Evaluation(figures_of(inputs, sample, population), **timing)
    evaluation["notes"] = notes = list(_notes(cases, results))
    if "examples" in run.task.options and not all(is_held_out(each.result) for each in inputs):
        notes.append(f"{run.output} is not evaluate's own, so an input that is among its examples saw its label")
    if earlier := options.get("against"):
        before = list(scored(cases, replies_to(cases, earlier), scorer))
        evaluation["against"] = {"run": str(earlier.output)} | change_from(before, inputs)
        if left_out := len(inputs) - evaluation["against"]["inputs"]:
            notes.append(f"{earlier.output} has no reply to {left_out:,} of the inputs, so those are not compared")
    if ("precision" in options or "save" in options) and run.has_settings and not run.task.options.get("confidence"):
        raise RunError(f"the replies in {run.output} have no confidence; ask again with --confidence")
    threshold = None
    if "precision" in options:
        figures, threshold = threshold_for(options["precision"], sample, _confidences(inputs, population))
        evaluation |= figures
    if "save" in options:
        notes.append(_save(options["save"], run, sample, evaluation, threshold))
    if "output" in options:
        from thinkstrict.extraction.evaluation.page import write_page

        write_page(options["output"], evaluation, inputs, sample, run)
    return evaluation


def _confidences(inputs: Sequence[Scored], population: Population | None) -> list[float] | None:
    """Those of all values, where only some were drawn or picked for a label."""
    if population:
        return None if population.is_all_labelled else population.confidences
    if not any(each.case.label.how for each in inputs):
        return None
    return [field.confidence for each in inputs for field in each.result.fields.values()]


def _notes(cases: Sequence[Case], results: Sequence[Any]) -> Iterator[str]:
    if lacking := [case for case, result in zip(cases, results, strict=True) if result is None]:
        cause = f"{len(lacking):,} of the {len(cases):,} labels have no reply to their input as it was labelled"
        yield f"{cause}, and are left out; the first is {lacking[0].label.place}"
    if failed := [(case, each) for case, each in zip(cases, results, strict=True) if each and each.error]:
        yield f"{len(failed):,} of the inputs failed; the first is {failed[0][0].label.place}: {failed[0][1].error}"


def _save(path: Path, run: Run, sample: Sample, evaluation: Evaluation, threshold: float | None) -> str:
    """Returns what the calibration does."""
    from thinkstrict.extraction.evaluation.fitting import rescaling

    if not run.has_settings:
        raise RunError(f"{run.output} does not say its settings; run the command that made it once more")
    if any(is_self_taught(each.result) for each, _ in sample.values):
        cause = f"{run.output} learnt from its own corrections as they came, so a calibration can't name its examples"
        raise ArgumentError(f"save: {cause}; evaluate with a copy of its labels as the set and as --examples", "save")
    judged = [(score.field, score.is_right) for _, score in sample.values if score.field and score.field.confidence]
    if not judged:
        raise ArgumentError(f"save: {NO_FAIR_SAMPLE if sample.picked else 'no value has a confidence'}", "save")
    slope, intercept = rescaling([uncalibrated(field) for field, _ in judged], [right for _, right in judged])
    calibration = Calibration(run.task, slope, intercept, evaluation.get("precision"), threshold)
    basis = {"values": len(judged), "inputs": len({each.case.content for each, _ in sample.values})}
    calibration.write(path, basis | {name: evaluation[name] for name in ("risk", "accepted") if name in evaluation})
    if calibration.precision and threshold is None:
        return f"{path} rescales the confidences. As it has no threshold, it marks every value for checking"
    return f"{path} rescales the confidences, and marks those that are then under {calibration.least:.6g} for checking"
