"""The ask command."""

import sys
from typing import Annotated

import typer

from thinkstrict.cli import options
from thinkstrict.cli.files import read_text
from thinkstrict.cli.terminal import quiet_ending


def ask(
    prompt: Annotated[str, typer.Argument(help="The question. Piped text is added after it.", show_default=False)] = "",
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
    """Print one answer on stdout, and the thought on stderr."""
    with quiet_ending():
        from thinkstrict.cli.answer import print_answer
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
        prompt = _with_piped_text(prompt)
        if url is None:
            question.check()
        with target.open() as opened:
            print_answer(opened, question, prompt, retries)


def _with_piped_text(prompt: str) -> str:
    piped = read_text("-").rstrip("\n") if sys.stdin and (prompt == "-" or not sys.stdin.isatty()) else ""
    parts = [text for text in (prompt if prompt != "-" else "", piped) if text.strip()]
    if not parts:
        raise typer.BadParameter("give a question, or pipe one in", param_hint="PROMPT")
    return "\n\n".join(parts)
