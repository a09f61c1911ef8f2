"""The flags of `ask`, `batch` and `extract`, which are made from the options' declarations."""

import functools
import inspect
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

import typer
from annotated_types import Interval

from thinkstrict.cli import options
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.target import Target
from thinkstrict.cli.terminal import quiet_ending
from thinkstrict.options import Option, declared, flag_of

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_CONSTRAINTS = ("schema", "fields", "regex", "choice", "grammar")
Command = Callable[..., None]


@dataclass(frozen=True)
class Flags:
    target: Target
    schema: "TypeAdapter[Any] | dict[str, Any] | bool | None"
    options: dict[str, Any]  # the Python API's keywords


def with_flags(kind: Any) -> Callable[[Command], Command]:
    """Replaces a command's first parameter, its `Flags`, with those flags, which is how typer reads them."""
    shared = {
        "schema": (options.Schema, None),
        "fields": (options.Fields, None),
        **{name: (_annotation(name, each), None) for name, each in declared(kind).items() if each.flag is not None},
        **{each.name: (each.type, each.default) for each in fields(Target)},
    }
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in shared.items()
    ]

    def decorate(command: Command) -> Command:
        def run(**given: Any) -> None:
            with quiet_ending():
                command(_read({name: given.pop(name) for name in shared}), **given)

        functools.update_wrapper(run, command)
        every = [*list(inspect.signature(command).parameters.values())[1:], *parameters]
        run.__annotations__ = {each.name: each.annotation for each in every}
        run.__dict__["__signature__"] = inspect.Signature(every)
        return run

    return decorate


def _annotation(name: str, option: Option) -> Any:
    """A flag takes the first of an option's types."""
    types, *facts = typing.get_args(option.type)
    kind = typing.get_args(types)[0]
    limits = next((each for each in facts if isinstance(each, Interval)), Interval())
    flag = flag_of(name)
    spelling = f"{flag}/--no-{flag[2:]}" if kind is bool else flag
    help = f"{option.help} The default is {option.default}." if option.flag and option.default else option.help
    described = typer.Option(spelling, help=help, metavar=option.flag or None, show_default=False)
    described.min, described.max = limits.ge, limits.le
    return Annotated[(list[str] if typing.get_origin(kind) is Sequence else kind) | None, described]


def _read(given: dict[str, Any]) -> Flags:
    from thinkstrict.cli.files import label, read_text
    from thinkstrict.cli.schemas import read_schema
    from thinkstrict.extraction.shorthand import fields as schema_of

    target = Target(**{each.name: given.pop(each.name) for each in fields(Target)})
    given = {name: value for name, value in given.items() if value not in (None, [])}
    constraints = [name for name in _CONSTRAINTS if name in given]
    if len(constraints) > 1:
        raise CommandError(f"{' and '.join(map(flag_of, constraints))} are different constraints; give one")
    if constraints and not given[constraints[0]]:  # as from a shell variable that is not set
        raise CommandError(f"{flag_of(constraints[0])} is empty")
    if name := given.get("grammar"):
        given["grammar"] = read_text(name)
        if not given["grammar"].strip():
            raise CommandError(f"{label(name)} is empty")
    schema = read_schema(given.pop("schema")) if "schema" in given else None
    schema = schema_of(given.pop("fields")) if "fields" in given else schema
    return Flags(target, schema, given | {"retries": target.retries})
