"""Plays the settling rule, and fixed budgets, on recorded traces. Cost is counted in tokens."""

import json

from scripts.benchmarks.harness.client import Json
from scripts.benchmarks.harness.results import table
from scripts.benchmarks.settle.cases import Case
from thinkstrict.engine.worker.settling import rule
from thinkstrict.engine.worker.settling.trials import cost_of
from thinkstrict.trust.fields import Evidence, Field
from thinkstrict.trust.verdict import Appraisal

_EARLY = 20  # tokens. Traces have fewer breaks than a thought, so one this much before a trial is due stands for it


def report(cases: list[Case], traces: list[Json]) -> str:
    own = {trace["case"]: trace for trace in traces}
    budgets = [cases[0].budget * eighths // 8 for eighths in (0, 1, 2, 4, 8)]
    ways = {"settle": [_settled(own[case.number]) for case in cases]}
    ways |= {f"a budget of {each}": [_cut(own[case.number], each) for case in cases] for each in budgets}
    rows = []
    for way, outcomes in ways.items():
        marks = [mark for case, (text, _) in zip(cases, outcomes, strict=True) for mark in case.marks(text)]
        rows.append([way, f"{sum(marks)} of {len(marks)}", round(sum(each for _, each in outcomes) / len(cases))])
    return table(["", "right", "tokens a case, trials included"], rows)


def _settled(trace: Json) -> tuple[str | None, int]:
    finished: list[Appraisal] = []
    spent = due = 0
    for trial in trace["trials"]:
        if trial["after"] >= due - _EARLY:
            spent += trial["tokens"] + 1
            finished += [_appraisal(trial)] if trial["text"] else []
            if trial["text"] and rule.has_settled(finished):
                return trial["text"], trial["after"] + spent
            sureness = rule.sureness(finished[-1]) if trial["text"] else 0.0
            due = trial["after"] + rule.wait(cost_of(trial["tokens"], is_drafted=bool(trial["text"])), sureness)
    text, tokens = _cut(trace, trace["usage"]["thought_tokens"])
    return text, tokens + spent


def _cut(trace: Json, budget: int) -> tuple[str | None, int]:
    """The trial that is nearest to the budget stands for the answer there."""
    usage = trace["usage"]
    if budget >= usage["thought_tokens"]:
        return trace["text"], usage["thought_tokens"] + usage["answer_tokens"]
    nearest = min(trace["trials"], key=lambda trial: abs(trial["after"] - budget))
    return nearest["text"], nearest["after"] + nearest["tokens"]


def _appraisal(trial: Json) -> Appraisal:
    fields = (
        Field(**each | {"evidence": each["evidence"] and Evidence(**each["evidence"])}) for each in trial["fields"]
    )
    figures = frozenset(f"/{key}" for key, value in json.loads(trial["text"]).items() if isinstance(value, int | float))
    return Appraisal(trial["text"], tuple(fields), 1.0, figures)
