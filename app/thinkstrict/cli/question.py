"""What `ask` and `batch` put to the model, apart from the prompt, and how its answer is judged."""

from dataclasses import dataclass
from typing import Any

from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.files import label, read_text
from thinkstrict.cli.schemas import Schema, read_schema

Json = dict[str, Any]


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

    def body(self, prompt: str) -> Json:
        turns = {"system": self.system, "user": prompt, "assistant": self.prefill}
        fields = {
            "messages": [{"role": role, "content": text} for role, text in turns.items() if text],
            "json_schema": self.schema and self.schema.value,
            "regex": self.regex,
            "guided_choice": self.choice,
            "grammar": self.gbnf,
            "think": self.think,
            "reasoning_budget_tokens": self.budget,
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "seed": self.seed,
            "echo": True if self.prefill else None,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def objection(self, answer: str, finish_reason: str) -> str | None:
        if finish_reason == "length":
            return "the answer was cut short; raise --max-tokens, or the server's --ctx"
        return self.schema.objection(answer) if self.schema else None


def remarks(report: Json) -> list[str]:
    """What a reply's `thinkstrict` object has to tell someone who typed options, not fields."""
    options = {"think": "--think/--no-think", "reasoning_budget_tokens": "--budget"}
    ignored = [f"{options.get(field, field)} had no effect" for field in report.get("ignored", ())]
    return [f"note: {text}" for text in (*report.get("notes", ()), *ignored)]
