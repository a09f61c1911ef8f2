"""Runs a batch from its first unanswered row to its last."""

import contextlib
from collections.abc import Callable, Generator

from thinkstrict.cli.batch.asking import Asker
from thinkstrict.cli.batch.line import Outcome, job_id
from thinkstrict.cli.batch.output import Output
from thinkstrict.cli.batch.tally import Tally, progress
from thinkstrict.cli.question import Question, remarks
from thinkstrict.cli.target import Target
from thinkstrict.cli.terminal import say

_USUAL_SLOTS = 4
_MOST_OWN_SLOTS = 128
_MOST_SAID = 20  # notes and errors printed on stderr; the output file has them all


class Job:
    def __init__(self, prompt: str, question: Question, target: Target, parallel: int | None) -> None:
        """Each request names the model, so that the batch keeps it even if another client swaps it out."""
        self._question, self._target = question, target
        if target.url is None:
            self._model, slots = target.own_model(), _USUAL_SLOTS
        else:
            with target.open() as model:
                self._model, slots = model.name, model.slots
        self._parallel = parallel or slots
        self.id = job_id(prompt, question, self._model)

    def run(self, ask: Callable[[Asker], Generator[Outcome, None, None]], output: Output, tally: Tally) -> None:
        """`ask` gives the outcomes that `tally` has not counted yet."""
        if tally.rows:
            say(f"{output.path} has {tally.rows:,} of the {tally.total:,} {tally.unit}s already")
        if tally.rows == tally.total:
            return
        if self._target.url is None:
            self._question.check()
        said: set[str] = set()
        try:
            with (
                self._target.open(min(self._parallel, _MOST_OWN_SLOTS)) as model,
                progress(tally, on_stdout=output.path is None) as advance,
                contextlib.closing(
                    ask(Asker(model, self._question, self._parallel, self._model, self._target.retries))
                ) as outcomes,
            ):
                for outcome in outcomes:
                    output.write(outcome.line(self.id))
                    tally.add(bool(outcome.error), outcome.report)
                    advance()
                    _say_once(outcome, said)
        except BaseException:
            if output.path and tally.rows:
                say(f"stopped after {tally.unit} {tally.rows:,}; the same command carries on from there")
            raise


def _say_once(outcome: Outcome, said: set[str]) -> None:
    errors = [f"{outcome.row.name or f'row {outcome.row.number}'}: {outcome.error}"] if outcome.error else []
    for text in (*remarks(outcome.report), *errors):
        if text not in said and len(said) < _MOST_SAID:
            said.add(text)
            say(text)
