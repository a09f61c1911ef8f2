"""Makes a `Job` of an `Ask`, for one model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from app.engine.backend import ModelInfo
from app.engine.job import Job, Sampling, Segment, Thinking
from app.prompt.ask import Ask, AskError, Message
from app.prompt.call_format import OURS
from app.prompt.calls import Calling
from app.prompt.constraints import compile_calls, compile_constraint, describe, dump
from app.prompt.conversation import Conversation
from app.prompt.families import Family, choose_family
from app.prompt.prefill import Prefill, close_thought, has_fixed_layout, open_thought, read_prefill, skip_thought
from app.prompt.raw import split_raw
from app.prompt.shield import Shield
from app.prompt.template import QUESTION, usable_template
from grammars import Grammar

#: The budget that each level of reasoning effort stands for.
EFFORTS = {"minimal": 128, "low": 512, "medium": 2048, "high": 8192, "xhigh": 32768, "max": 32768}
_NO_FAMILY = 'this model has no thinking family; give it one in models.toml, such as thinking = "think"'


@dataclass(frozen=True)
class Plan:
    """A job, and what is needed to word its reply."""

    job: Job
    family: Family | None
    prefill: Prefill
    calling: Calling | None
    notes: tuple[str, ...]
    unused: frozenset[str]  # parts of the ask that had no effect: think, budget, stop, or a template argument's name


class Prompter:
    def __init__(
        self,
        info: ModelInfo,
        template: str | None = None,
        thinking: str | Family | None = None,
        sampling: Mapping[str, Any] | None = None,
        budget: int | None = None,
    ) -> None:
        self._template = usable_template(template or info.chat_template, info.bos, info.eos)
        self.family = choose_family(thinking, self._template)
        self._info = info
        self._sampling = Sampling(**sampling or {})
        self._budget = budget
        family = self.family
        # Where a tag is spelled in several tokens, templates still split messages at it.
        self._shield = Shield({*info.specials, *(family.tags if family else ())}, family.switches if family else ())
        self._conversation = Conversation(self._template, family, self._shield, info.ends)
        on, off = (self._template.render([QUESTION], think=think) for think in (True, False))
        self._switched = on != off
        header = (family.before_thought(on) if family else on).rpartition("QUESTION")[2]
        self._header = header[
            max((header.find(end) + len(end) for end in info.ends if end in header), default=0) :
        ].lstrip()

    def plan(self, ask: Ask) -> Plan:
        family = self.family
        messages, prefill = self._take_prefill(ask)
        prompt = ask.raw or ""
        if ask.raw is not None:
            prompt, prefill = split_raw(ask.raw, self._header, family, self._info.ends)
        in_turn = prefill is not None
        prefill = prefill or Prefill()
        if family is None and (ask.think.demanded or prefill.thought is not None):
            raise AskError(_NO_FAMILY, "think")
        fresh = ask.think.on if ask.think.on is not None else in_turn and not prefill.answer
        think = family is not None and (fresh or prefill.thought is not None)

        notes: list[str] = []
        if ask.raw is None:
            prompt = self._render(ask, messages, think)
            if family and think and prefill.thought is None and family.ends_closed(prompt):
                think = False
                notes += ["the chat template closed the thought, as it does for /no_think in a system message"]
        calling = self._calling(ask)
        answer_open = family.answer_open if family and not (calling and calling.answer_open) else ""

        thinking = None
        segments = [Segment(prompt)]
        if family and think:
            segments = open_thought(prompt, family)
            if prefill.closed:
                segments += close_thought(prefill.thought or "", family, answer_open)
            else:
                budget = EFFORTS[ask.think.effort] if ask.think.effort else self._budget
                bridge = family.bridge + answer_open
                thinking = Thinking(family.close, family.space, bridge, prefill.thought or "", ask.think.budget, budget)
        elif family and in_turn:
            segments = skip_thought(prompt, family, answer_open, switched=self._switched and ask.raw is None)

        grammar = self._grammar(ask, calling, prefill.answer)
        job = Job(
            prompt=tuple(
                part for each in segments for part in (self._shield.uncover(each.text) if each.markup else [each])
            ),
            thinking=thinking,
            prefill=(calling.answer_open if calling and prefill.answer else "") + prefill.answer,
            grammar=grammar,
            json=_is_json(ask),
            prose=(in_turn or think) and not ask.constraint,
            stop=() if grammar else ask.stop,
            answer_close=family.answer_close if family else "",
            tags=family.tags if family and (in_turn or think) else (),
            markers=_markers(ask, calling),
            max_tokens=ask.max_tokens,
            sampling=replace(self._sampling, **ask.sampling),
            logprobs=ask.logprobs,
        )
        unused = {
            "think": family is None
            or (ask.think.on is not None and ask.think.on != bool(thinking) and not prefill.closed),
            "budget": thinking is None,
            "stop": grammar is not None,
            "constraint": bool(calling and ask.tools and ask.tools.required),
        } | {name: ask.raw is not None or name not in self._template.variables for name in ask.template_arguments}
        notes += grammar.notes if grammar else ()
        return Plan(job, family, prefill, calling, tuple(notes), frozenset(name for name in unused if unused[name]))

    def _take_prefill(self, ask: Ask) -> tuple[list[Message], Prefill | None]:
        messages = list(ask.messages)
        prefill = Prefill()
        if ask.continue_last and messages and messages[-1].role == "assistant" and not messages[-1].calls:
            last = messages.pop()
            prefill = read_prefill(last.text, last.thought, self.family)
        for place, message in enumerate(messages):
            # A client that takes thoughts inline sends them back so. The template knows what to do with a thought.
            if (
                message.role == "assistant"
                and (said := read_prefill(message.text, message.thought, self.family)).closed
            ):
                messages[place] = replace(message, text=said.answer, thought=said.thought or "")
        return messages, prefill

    def _render(self, ask: Ask, messages: list[Message], think: bool) -> str:
        note = describe(ask.constraint) if ask.constraint and ask.schema_in_prompt else ""
        if ask.tools and ask.tools.required:
            note = f"Reply by calling {' or '.join(ask.tools.callable)}." if ask.schema_in_prompt else ""
        elif note and ask.tools and ask.tools.callable:
            note = f"Call a tool if you need one. Otherwise: {note}"
        effort = (
            {"reasoning_effort": ask.think.effort} if think and ask.think.effort in ("low", "medium", "high") else {}
        )
        tools = ask.tools.shown if ask.tools else ()
        return self._conversation.render(messages, tools, note, think, effort | dict(ask.template_arguments))

    def _calling(self, ask: Ask) -> Calling | None:
        if not ask.tools or not ask.tools.callable:
            return None
        own = self._conversation.own_format
        # A template's own calls stand in place of the family's wrapper, so the model chooses between the two.
        wrapper = self.family.answer_open if own and self.family else ""
        after_prose = not (ask.tools.required or ask.constraint or wrapper)
        return Calling(own or OURS, ask.tools.callable, after_prose, wrapper)

    def _grammar(self, ask: Ask, calling: Calling | None, prefill: str) -> Grammar | None:
        # A prefill in another layout is continued in that layout.
        whitespace = "flexible" if _is_json(ask) and not has_fixed_layout(prefill) else ask.whitespace
        answer = compile_constraint(ask.constraint, whitespace) if ask.constraint else None
        return compile_calls(ask.tools, calling, answer, ask.whitespace) if ask.tools and calling else answer


def _is_json(ask: Ask) -> bool:
    return ask.constraint is not None and ask.constraint.kind in ("json_schema", "json_object")


def _markers(ask: Ask, calling: Calling | None) -> str:
    if calling:
        return calling.format.write([("", ""), ("", "")]) + calling.answer_open
    return dump(ask.constraint.value) if ask.constraint and ask.constraint.kind == "structural_tag" else ""
