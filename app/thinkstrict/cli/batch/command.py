"""The batch command's options."""

from pathlib import Path
from typing import Annotated

import typer

from thinkstrict.cli import options
from thinkstrict.cli.terminal import quiet_ending


def batch(
    file: Annotated[str, typer.Argument(help="JSON Lines or CSV, or - for standard input.")],
    prompt: Annotated[str, typer.Option(help="Filled from each row, as in 'Classify: {text}'.", metavar="TEXT")],
    output: Annotated[
        Path | None,
        typer.Option(help="Where the lines go. An unfinished file is resumed.", metavar="FILE", show_default="stdout"),
    ] = None,
    parallel: Annotated[
        int | None, typer.Option(min=1, help="Rows in flight.", metavar="N", show_default="the server's slots")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The input's, such as cp1252 or utf-16.", metavar="NAME")] = "utf-8",
    schema: options.Schema = None,
    regex: options.Regex = None,
    choice: options.Choice = None,
    grammar: options.Grammar = None,
    system: options.System = None,
    prefill: options.Prefill = None,
    think: options.Think = None,
    budget: options.Budget = None,
    settle: options.Settle = None,
    max_tokens: options.MaxTokens = None,
    temperature: options.Temperature = None,
    seed: options.Seed = None,
    confidence: options.Confidence = False,
    grounded: options.Grounded = False,
    model: options.Model = None,
    url: options.Url = None,
    api_key: options.ApiKey = None,
    retries: options.Retries = options.RETRIES,
    threads: options.Threads = None,
    config: options.Config = None,
) -> None:
    """Answer each row of a file, and write one line of JSON for each."""
    with quiet_ending():
        from thinkstrict.cli.batch.job import run_job
        from thinkstrict.cli.batch.source import open_source
        from thinkstrict.cli.batch.template import Template
        from thinkstrict.cli.question import Question
        from thinkstrict.cli.target import Target

        target = Target(url, model, api_key, threads, config)
        question = Question.read(
            schema,
            regex,
            choice,
            grammar,
            system=system,
            prefill=prefill,
            think=think,
            budget=budget,
            settle=settle,
            max_tokens=max_tokens,
            temperature=temperature,
            seed=seed,
            confidence=confidence,
            grounded=grounded,
        )
        with open_source(file, encoding, Template(prompt)) as source:
            run_job(source, question, target, output, parallel, retries)
