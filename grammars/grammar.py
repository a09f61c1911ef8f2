"""The result of compiling a constraint: GBNF, and the checks that remain for a finished answer."""

from dataclasses import dataclass, field

from grammars.subschemas import Nodes


@dataclass(frozen=True)
class Residual:
    """A keyword that the GBNF alone does not enforce, such as `uniqueItems`, and a pointer to its schema."""

    pointer: str
    keyword: str


@dataclass(frozen=True)
class Check:
    """A schema for a JSON value in the answer, which is validated once the answer is whole."""

    schema: str  # as JSON text, so that a grammar is hashable
    nodes: Nodes = field(default=(), compare=False, repr=False)  # only in a grammar that is compiled for the engine


@dataclass(frozen=True)
class Grammar:
    """GBNF whose start rule is `root`, with whatever has to be checked after it has matched."""

    gbnf: str
    residual: tuple[Residual, ...] = ()
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    options: tuple[str, ...] = field(default=(), compare=False, repr=False)  # of a choice, or of a bare enum or boolean


@dataclass(frozen=True)
class Fault:
    """The smallest value of an answer that breaks its schema: `answer[start:end]`, in characters."""

    start: int
    end: int
    pointer: str  # into the answer's value, such as /items/2
    keyword: str
    message: str
    barred: tuple[str, ...] = ()  # other texts known to fail at `start`, such as earlier items under `uniqueItems`
