"""Reads the thinking options in every spelling: on or off, the budget, and where the thought goes in the reply."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from thinkstrict.errors import RequestError
from thinkstrict.prompt.ask import Think
from thinkstrict.runtime.group import Placement
from thinkstrict.server.fields.body import Part

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Budget = Annotated[int, Field(ge=-1)]  # -1 leaves it to the server


class ThinkingObject(Part):
    type: Literal["enabled", "disabled", "adaptive", "between_tools"] | None = None
    budget_tokens: Budget | None = None


class Reasoning(Part):
    effort: Effort | None = None
    enabled: bool | None = None
    max_tokens: Budget | None = None
    exclude: bool = False


class TemplateArguments(Part):
    enable_thinking: bool | None = None
    thinking: bool | None = None


@dataclass(frozen=True)
class ThinkingOptions:
    think: Think
    placement: Placement = "apart"
    spellings: dict[str, list[str]] = field(default_factory=dict)  # the fields that gave `think` and `budget`
    ignored: list[str] = field(default_factory=list)


class ThinkingFields(Part):
    chat_template_kwargs: TemplateArguments = TemplateArguments()
    enable_thinking: bool | None = None
    think: bool | Effort | None = None
    thinking: ThinkingObject | bool | None = None
    reasoning_effort: Effort | None = None
    reasoning: Reasoning = Reasoning()
    reasoning_budget_tokens: Budget | None = None
    thinking_budget_tokens: Budget | None = None
    thinking_token_budget: Budget | None = None
    settle: bool | None = None
    separate_reasoning: bool = True
    reasoning_format: Literal["none", "auto", "deepseek", "deepseek-legacy", "raw", "parsed", "hidden"] = "auto"
    include_reasoning: bool = True

    def read_thinking(self) -> ThinkingOptions:
        block = self.thinking if isinstance(self.thinking, ThinkingObject) else ThinkingObject()
        switches = _given(
            {
                "chat_template_kwargs.enable_thinking": self.chat_template_kwargs.enable_thinking,
                "chat_template_kwargs.thinking": self.chat_template_kwargs.thinking,
                "enable_thinking": self.enable_thinking,
                "reasoning.enabled": self.reasoning.enabled,
                "think": self.think != "none" if isinstance(self.think, str) else self.think,
                "thinking": self.thinking
                if isinstance(self.thinking, bool)
                else block.type and block.type != "disabled",
            }
        )
        efforts = _given({"reasoning_effort": self.reasoning_effort, "reasoning.effort": self.reasoning.effort})
        budgets = _given(
            {
                "reasoning_budget_tokens": self.reasoning_budget_tokens,
                "thinking_budget_tokens": self.thinking_budget_tokens,
                "thinking_token_budget": self.thinking_token_budget,
                "reasoning.max_tokens": self.reasoning.max_tokens,
                "thinking.budget_tokens": block.budget_tokens,
            },
            unset=-1,
        )
        on, budget = _common_value(switches), _common_value(budgets)
        effort = _common_value(efforts) or (self.think if isinstance(self.think, str) else None)
        ignored = [f"{name}.{key}" for name in ("thinking", "reasoning") for key in _unknown_keys(getattr(self, name))]
        # When they conflict, the on/off switch wins, since some clients send an effort by default.
        if effort and on is not None and on != (effort != "none"):
            ignored, efforts, effort = ignored + list(efforts), {}, None
        think = Think(
            on=effort != "none" if effort else on,
            demanded=bool(on) and (self.think is not None or self.thinking is True or block.type == "enabled"),
            budget=budget,
            effort=None if effort == "none" else effort,
            settle=self.settle,
        )
        spellings = {"think": [*switches, *efforts], "budget": list(budgets), "settle": ["settle"] * bool(self.settle)}
        return ThinkingOptions(think, self._placement(), spellings, ignored)

    def _placement(self) -> Placement:
        if not self.include_reasoning or self.reasoning.exclude or self.reasoning_format == "hidden":
            return "hidden"
        return "inline" if not self.separate_reasoning or self.reasoning_format in ("none", "raw") else "apart"


def _unknown_keys(part: object) -> list[str]:
    return list(part.model_extra or ()) if isinstance(part, Part) else []


def _given(values: dict[str, Any], unset: int | None = None) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != unset}


def _common_value(values: dict[str, Any]) -> Any:
    if len(set(values.values())) > 1:
        raise RequestError(f"{' and '.join(values)} disagree; send one of them", next(iter(values)))
    return next(iter(values.values()), None)
