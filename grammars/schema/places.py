"""JSON pointers into a schema, and errors that carry one."""

from grammars.errors import GrammarError


def below(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def refusal(pointer: str, cause_and_advice: str) -> GrammarError:
    return GrammarError(f"schema {pointer}: {cause_and_advice}", pointer)
