"""What the prompt says about a request's constraint and tools, so that the model can plan its answer."""

import re
from typing import NamedTuple

from grammars import Grammar
from grammars.schema import FORMAT_HINTS
from thinkstrict.prompt.ask import Ask, Constraint
from thinkstrict.prompt.constraints import dump
from thinkstrict.prompt.outline import outline

_NULLABLE = re.compile(r'"type": (?:\[[^]]*)?"null"|"nullable": true')
# A model takes each key that it is shown for one that must have a value. It heeds this only after the text.
NULL_HINT = "Write null for each key whose value is not given. Never guess."


class Hints(NamedTuple):
    """They go around a user message's text. What is before it stays in the KV cache between documents."""

    before: str = ""
    after: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self))

    def around(self, text: str) -> str:
        return f"{self.before}\n\n" * bool(self.before) + text + f"\n\n{self.after}" * bool(self.after)


def hints_for(ask: Ask, grammar: Grammar | None) -> Hints:
    if not ask.schema_in_prompt:
        return Hints()
    if ask.tools and ask.tools.required:
        # After the text, since the next turn is likely to demand no call, and then only this is lost from the cache.
        return Hints(after=f"Reply by calling {' or '.join(ask.tools.callable)}.")
    if ask.constraint and quotes_its_choice(ask):
        return describe(Constraint("json_schema", {"enum": list(ask.constraint.value)}))
    hints = describe(ask.constraint, grammar) if ask.constraint else Hints()
    if hints.before and ask.tools and ask.tools.callable:
        return hints._replace(before=f"Call a tool if you need one. Otherwise: {hints.before}")
    return hints


def quotes_its_choice(ask: Ask) -> bool:
    """Whether a choice is asked for as a JSON string, whose quotes are no part of the answer.

    After an opening quote a small model names an option, where it would otherwise begin a sentence about one.
    """
    constraint, may_call = ask.constraint, ask.tools and ask.tools.callable
    if not constraint or constraint.kind != "choice" or not ask.schema_in_prompt or ask.raw is not None or may_call:
        return False
    return all(dump(each) == f'"{each}"' for each in constraint.value)


def describe(constraint: Constraint, grammar: Grammar | None = None) -> Hints:
    match constraint.kind:
        case "json_schema":
            schema = dump(constraint.value)
            nodes = (node for check in (grammar.checks if grammar else ()) for node in check.nodes)
            omits_null = any(each.omits_null for node in nodes for each in node.objects)
            listed = outline(constraint.value, null_for_absent=omits_null)
            shown = listed.text if listed else f"Answer in JSON that fits this schema:\n{schema}"
            has_null = listed.has_null if listed else omits_null or bool(_NULLABLE.search(schema))
            before = "\n".join(filter(None, [shown, constraint.description, *format_hints(schema)]))
            if listed and listed.is_choice:
                return Hints(before, "Write only the option, in its double quotes.")
            return Hints(before, NULL_HINT if has_null else "")
        case "json_object":
            return Hints("Answer with one JSON object.")
        case "regex":
            return Hints(f"Answer with only a text that matches this regular expression: {constraint.value}")
        case "choice":
            return Hints(f"Answer with only one of these: {dump(constraint.value)}", "Write only the option.")
    return Hints()


def format_hints(schema: str) -> list[str]:
    """Tells the model how to write each format. Otherwise it may copy 03.11.2025 into a date as the year 0311."""
    names = dict.fromkeys(re.findall(r'"format": "([\w-]+)"', schema))
    return [f"Write format {name} as {FORMAT_HINTS[name]}." for name in names if name in FORMAT_HINTS]
