"""What a command puts to the model, apart from the prompt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

import grammars
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_text
from thinkstrict.cli.schemas import Schema, read_schema
from thinkstrict.client.reply import Reply
from thinkstrict.client.restating import restated
from thinkstrict.runtime.report import Report


@dataclass(frozen=True)
class Question:
    schema: Schema | None
    regex: str | None
    choice: list[str] | None
    gbnf: str | None
    system: str | None
    prefill: str | None
    think: bool | None
    budget: int | None
    max_tokens: int | None
    temperature: float | None
    seed: int | None
    confidence: bool | None = None
    grounded: bool | None = None
    settle: bool | None = None
    schema_in_prompt: bool = True

    @classmethod
    def read(
        cls, schema: str | None, regex: str | None, choice: list[str] | None, grammar: str | None, **rest: Any
    ) -> "Question":
        constraints = {"--schema": schema, "--regex": regex, "--choice": choice or None, "--grammar": grammar}
        given = [option for option, value in constraints.items() if value is not None]
        if len(given) > 1:
            raise CommandError(f"{' and '.join(given)} are different constraints; give one")
        if given and not constraints[given[0]]:  # as from a shell variable that is not set
            raise CommandError(f"{given[0]} is empty")
        gbnf = read_text(grammar) if grammar else None
        if grammar and not (gbnf and gbnf.strip()):
            raise CommandError(f"{label(grammar)} is empty")
        return cls(read_schema(schema) if schema else None, regex, choice or None, gbnf, **rest)

    @property
    def constrained(self) -> bool:
        return bool(self.schema or self.regex or self.choice or self.gbnf)

    @property
    def adapter(self) -> TypeAdapter[Any] | None:
        return self.schema.adapter if self.schema else None

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for the Python API."""
        names = ("regex", "choice", "system", "prefill", "think", "budget", "max_tokens", "temperature", "seed")
        schema = self.schema and (self.schema.adapter or self.schema.value)
        switches = {"confidence": self.confidence or None, "grounded": self.grounded or None, "settle": self.settle}
        switches["schema_in_prompt"] = None if self.schema_in_prompt else False
        return {"schema": schema, "grammar": self.gbnf, **switches} | {name: getattr(self, name) for name in names}

    def check(self) -> None:
        """Compiles the constraint, so that a faulty one is reported before a model is fetched and loaded."""
        compilers: dict[str, tuple[Any, Callable[[Any], object]]] = {
            "--schema": (self.schema and self.schema.value, lambda value: grammars.compile_schema(value)),
            "--regex": (self.regex, lambda pattern: grammars.compile_regex(pattern)),
            "--choice": (self.choice, lambda options: grammars.compile_choice(options)),
            # The server reads a `grammar` that starts with a brace as a schema.
            "--grammar": (self.gbnf, lambda gbnf: gbnf.lstrip().startswith("{") or grammars.compile_gbnf(gbnf)),
        }
        for option, (value, compile) in compilers.items():
            try:
                if value is not None:
                    compile(value)
            except grammars.GrammarError as error:
                raise CommandError(f"{option}: {error}") from None

    def printed(self, reply: Reply[Any]) -> str:
        """The answer's text or, for a class, what its validators made of it."""
        return restated(self.adapter, reply) if self.adapter else reply.text


def remarks(report: Report | None) -> list[str]:
    """A reply's notes, and the flags that had no effect."""
    if report is None:
        return []
    options = {"think": "--think/--no-think", "reasoning_budget_tokens": "--budget"}
    options |= {"schema_in_prompt": "--no-schema-in-prompt"}
    options |= {name: f"--{name}" for name in ("confidence", "grounded", "settle")}
    ignored = [f"{options.get(field, field)} had no effect" for field in report["ignored"]]
    return [f"note: {text}" for text in (*report["notes"], *ignored)]
