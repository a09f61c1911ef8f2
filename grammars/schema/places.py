"""JSON pointers into a schema, and errors that carry one."""

from grammars.errors import GrammarError


def refusal(pointer: str, cause_and_advice: str) -> GrammarError:
    return GrammarError(f"schema {pointer}: {cause_and_advice}", pointer)
