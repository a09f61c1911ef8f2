"""Each option of a question, declared once. Keywords, flags, request fields and a run's digest all come from here.

They are TypedDicts, since nothing else lets a type checker see through `**options`. None leaves an option at its
default. `--help` imports this module, so it imports nothing slow.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

from annotated_types import Interval, MinLen
from typing_extensions import TypedDict

EXTRACT_PROMPT = "Read this document."


@dataclass(frozen=True)
class Option:
    help: str
    flag: str | None = None  # the name of its value under --help, or "" for a switch. With None it has no flag
    default: Any = None
    field: str = ""  # the request field that carries it, if that has another name
    # Where the server puts it: in the `Ask`'s sampling, or in the `Ask`'s attribute of this name. With None a dialect
    # reads it, in its many spellings. With "client" it is not sent as a field.
    goes_to: Literal["sampling", "ask", "client"] | None = None
    decides: bool = True  # it shapes the answers, so a run that is resumed must have the same value
    type: Any = None  # with its range. `declared` fills it in


_SHARE, _PENALTY = Interval(ge=0, le=1), Interval(ge=-2, le=2)
_LIMIT = Interval(ge=-1)  # -1 is no limit, as in llama.cpp


def _sampler(help: str, flag: str | None = None) -> Option:
    return Option(help, flag, goes_to="sampling")


class Options(TypedDict, total=False):
    """Of one question. A run's digest takes them in this order, so add an option anywhere, and move none."""

    regex: Annotated[str | None, MinLen(1), Option("A pattern that the whole answer matches.", "PATTERN")]
    choice: Annotated[
        Sequence[str] | None, MinLen(1), Option("A possible answer; repeat it for each.", "TEXT", field="guided_choice")
    ]
    grammar: Annotated[str | None, MinLen(1), Option("GBNF for the answer.", "FILE")]
    system: Annotated[str | None, Option("A system message.", "TEXT", goes_to="client")]
    files: Annotated[Sequence[str | Path] | None, Option("Documents or images to attach.", goes_to="client")]
    examples: Annotated[
        str | Path | Sequence[Any] | None,
        Option("A labelled set. The model is shown the examples most like each input.", "LABELS", goes_to="client"),
    ]
    prefill: Annotated[str | None, Option("The start of the answer.", "TEXT", goes_to="client")]
    think: Annotated[
        bool | Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None,
        Option("Think first. By default, a model that can think does.", ""),
    ]
    budget: Annotated[int | None, _LIMIT, Option("Most tokens for the thought.", "N", field="reasoning_budget_tokens")]
    max_tokens: Annotated[int | None, _LIMIT, Option("Most tokens for thought and answer.", "N")]
    temperature: Annotated[float | None, Interval(ge=0, le=100), _sampler("0 takes the likeliest token.", "T")]
    top_k: Annotated[int | None, _LIMIT, _sampler("Draw from this many of the likeliest tokens.")]
    top_p: Annotated[float | None, _SHARE, _sampler("Draw from the likeliest tokens that have this share.")]
    min_p: Annotated[float | None, _SHARE, _sampler("The least chance of a token, over that of the likeliest.")]
    presence_penalty: Annotated[float | None, _PENALTY, _sampler("Against a token that has come before.")]
    frequency_penalty: Annotated[float | None, _PENALTY, _sampler("Against a token, for each time that it has come.")]
    repeat_penalty: Annotated[float | None, Interval(ge=0.01, le=100), _sampler("Divides a repeated token's logit.")]
    logit_bias: Annotated[
        Mapping[int, Annotated[float, Interval(ge=-100, le=100)]] | None, _sampler("Added to these tokens' logits.")
    ]
    seed: Annotated[int | None, _sampler("Makes the draws repeatable.", "N")]
    stop: Annotated[str | Sequence[str] | None, Option("Texts that end a free answer.")]
    tools: Annotated[Sequence[Mapping[str, Any]] | None, Option("As in OpenAI's chat API.")]
    tool_choice: Annotated[
        Literal["auto", "required", "none"] | Mapping[str, Any] | None, Option("Which may be called.")
    ]
    parallel_tool_calls: Annotated[bool | None, Option("Allow several calls in one reply.")]
    confidence: Annotated[
        bool | None, Option("Judge each field, and find its evidence. On in extract.", "", False, goes_to="ask")
    ]
    grounded: Annotated[
        bool | None,
        Option("Quote the text, and leave out what it does not say. On in extract.", "", False, goes_to="ask"),
    ]
    settle: Annotated[bool | None, Option("End the thought once the answer has settled.", "")]
    schema_in_prompt: Annotated[
        bool | None, Option("Show the model the schema, as by default.", "", True, goes_to="ask")
    ]
    json_whitespace: Annotated[
        Literal["fixed", "flexible"] | None, Option("Between JSON's tokens.", default="fixed", goes_to="ask")
    ]
    chat_template_kwargs: Annotated[Mapping[str, Any] | None, Option("Variables for the chat template.")]
    draft: Annotated[bool | None, Option("Decode speculatively.", default=True, goes_to="ask", decides=False)]
    cache_prompt: Annotated[bool | None, Option("Reuse the KV cache.", default=True, goes_to="ask", decides=False)]
    calibration: Annotated[
        str | Path | None,
        Option("From evaluate --save. It sets confidence, and what to check.", "FILE", goes_to="client", decides=False),
    ]
    repairs: Annotated[
        int | None,
        Interval(ge=0),
        Option("How often to ask again when a class's validator refuses.", "N", 2, goes_to="client", decides=False),
    ]
    model: Annotated[str | None, Option("Another of the server's models.", decides=False)]  # a run stores its identity
    retries: Annotated[
        int | None,
        Interval(ge=0),
        Option("How often to ask a busy or lost server again.", default=2, goes_to="client", decides=False),
    ]


class MapOptions(Options, total=False):
    parallel: Annotated[
        int | None, Interval(ge=1), Option("Requests in flight. By default, one for each slot.", "N", decides=False)
    ]
    progress: Annotated[bool | None, Option("Show a bar in a terminal or a notebook.", default=True, decides=False)]


class RunOptions(MapOptions, total=False):
    """Of `batch` and `extract`."""

    output: Annotated[
        str | Path | None, Option("JSON Lines, .csv or .xlsx. An earlier run there is resumed.", "FILE", decides=False)
    ]
    redo: Annotated[
        bool | None, Option("Answer again under changed settings. Corrections stay.", "", False, decides=False)
    ]
    encoding: Annotated[
        str | None, Option("Of the input's text, such as cp1252 or utf-16.", "NAME", "utf-8", decides=False)
    ]


class ExtractOptions(RunOptions, total=False):
    per: Annotated[
        Literal["file", "attachment", "page"] | None, Option("What one row is.", "file|attachment|page", "file")
    ]
    passages: Annotated[
        bool | None, Option("Of a long document, send only the passages that bear on the fields.", "", False)
    ]


class EvaluateOptions(ExtractOptions, total=False):
    output: Annotated[str | Path | None, Option("Write a report, as one HTML page.", "FILE")]
    run: Annotated[str | Path | None, Option("Stores the replies. Those that it has are not asked again.", "FILE")]
    against: Annotated[str | Path | None, Option("The stored replies of an earlier run, to compare with.", "FILE")]
    precision: Annotated[
        float | None,
        Interval(ge=0.5, le=0.9999),
        Option("Find the confidence from which this share of values is right, such as 0.95.", "SHARE"),
    ]
    save: Annotated[str | Path | None, Option("Write a calibration, for --calibration.", "FILE")]


@functools.cache
def declared(kind: Any = ExtractOptions) -> dict[str, Option]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: replace(hint.__metadata__[-1], type=hint) for name, hint in hints.items()}


def value_of(name: str, options: Mapping[str, Any]) -> Any:
    return declared()[name].default if options.get(name) is None else options[name]


def deciding(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that shape the answers. One at its default is left out, so that a new option keeps old digests."""
    values = {name: value_of(name, options) for name, option in declared().items() if option.decides}
    return {name: value for name, value in values.items() if value != declared()[name].default}


def carried_by(field: str) -> str:
    """The option that a request field carries."""
    return next((name for name, option in declared().items() if option.field == field), field)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")
