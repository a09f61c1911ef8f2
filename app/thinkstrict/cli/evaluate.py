"""The evaluate command."""

import contextlib
import json
from typing import Annotated

import typer

from thinkstrict.cli.flags import Flags, with_flags
from thinkstrict.cli.terminal import inert, say, show
from thinkstrict.errors import UnavailableError
from thinkstrict.options import EvaluateOptions


@with_flags(EvaluateOptions)
def evaluate(
    flags: Flags,
    labels: Annotated[str, typer.Argument(help="JSON Lines, CSV or .xlsx, or a run's table, for its corrections.")],
    prompt: Annotated[
        str | None, typer.Option(help="As in batch for rows, and as in extract for files.", metavar="TEXT")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure how often the answers are right, by your own labels."""
    from thinkstrict.client.evaluator import Evaluator

    target = flags.target
    options = flags.options | {"model": target.model or None}
    with Evaluator(labels, flags.schema, prompt, options) as evaluator, contextlib.ExitStack() as stack:
        model = None
        if evaluator.needs_model or target.model or target.url is not None:
            model = stack.enter_context(target.for_run(flags.options.get("parallel")))
        try:
            evaluation = evaluator.evaluation(model)
        except UnavailableError as error:
            if evaluator.needs_model:
                raise
            say(f"note: the stored replies are scored as they are, since {error}")
            evaluation = evaluator.evaluation(None)
    text = json.dumps(evaluation, ensure_ascii=False) if as_json else str(evaluation)
    show(inert(text).encode(errors="backslashreplace").decode() + "\n")
