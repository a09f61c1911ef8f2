"""The options that `ask`, `batch` and `extract` share, declared once."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from thinkstrict.cli import options
from thinkstrict.cli.terminal import quiet_ending

if TYPE_CHECKING:
    from thinkstrict.cli.question import Question
    from thinkstrict.cli.target import Target

_OF_TARGET = ("url", "model", "api_key", "threads", "config", "retries")


@dataclass(frozen=True)
class Asking:
    schema: options.Schema = None
    regex: options.Regex = None
    choice: options.Choice = None
    grammar: options.Grammar = None
    system: options.System = None
    prefill: options.Prefill = None
    think: options.Think = None
    budget: options.Budget = None
    settle: options.Settle = None
    max_tokens: options.MaxTokens = None
    temperature: options.Temperature = None
    seed: options.Seed = None
    confidence: options.Confidence = None
    grounded: options.Grounded = None
    schema_in_prompt: options.SchemaInPrompt = True
    model: options.Model = None
    url: options.Url = None
    api_key: options.ApiKey = None
    retries: options.Retries = options.RETRIES
    threads: options.Threads = None
    config: options.Config = None

    def read(self) -> tuple["Target", "Question"]:
        from thinkstrict.cli.question import Question
        from thinkstrict.cli.target import Target

        given = asdict(self)
        return Target(**{name: given.pop(name) for name in _OF_TARGET}), Question.read(**given)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's first parameter, an `Asking`, with that class's options, which is how typer reads them."""
    shared = inspect.signature(Asking).parameters
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared.values()]

    def run(**given: Any) -> None:
        with quiet_ending():
            command(Asking(**{name: given.pop(name) for name in shared}), **given)

    functools.update_wrapper(run, command)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    return run
