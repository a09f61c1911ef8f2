"""`doctor --check`: loads a model, and runs each kind of request on it."""

import time
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field

from thinkstrict.client.model import Model
from thinkstrict.client.opening import fetch_host, start
from thinkstrict.errors import Error
from thinkstrict.replies import Reply

Say = Callable[[str, str], None]

_QUESTION = "Ada has 3 apples and buys 4 more. Give her name, and how many apples she has."
_STREAMS = 4
_NUMBERS = r"(\d\d? ){16}"


class _Stock(BaseModel):
    name: str = Field(max_length=12)
    apples: int = Field(ge=0, le=99)


def self_test(name: str | None, say: Say, **options: Any) -> list[str]:
    """Reports each result through `say`, and returns the failures."""
    host = fetch_host(name, parallel=_STREAMS, **options)
    began = time.perf_counter()
    failures = []
    with start(host)[0] as model:
        info = host.loaded.engine.info
        say("placement", info.placement)
        say("context", f"{info.context} tokens; loaded in {time.perf_counter() - began:.1f} s")
        for label, check in _CHECKS.items():
            try:
                say(label, check(model))
            except Error as error:
                say(label, "failed")
                failures.append(f"The check of {label} failed: {error}")
    return failures


def _speed(reply: Reply[Any]) -> str:
    return f"{reply.usage.tokens_per_second:.1f} tokens a second"


def _thought(model: Model) -> str:
    if not model.models()[0].thinks:
        return "skipped, since this model does not think"
    reply = model.ask(_QUESTION, choice=["6", "7", "8"], think=True, budget=48, temperature=0)
    if not reply.usage.thought_tokens:
        raise Error("the model wrote no thought")
    # The text is shown, since a broken kernel gives nonsense. The answer is not, since it follows a cut thought.
    return f"{' '.join(reply.thought.split())[:48]!r}; {_speed(reply)}"


def _schema(model: Model) -> str:
    reply = model.ask(_QUESTION, _Stock, think=False, temperature=0)
    return f"{reply.value}; {_speed(reply)}"


def _prefill(model: Model) -> str:
    reply = model.ask(_QUESTION, _Stock, prefill='{"name": "Bea", ', think=False, temperature=0)
    if reply.value.name != "Bea":
        raise Error(f"the answer {reply.text!r} does not begin with the prefill")
    return f"{reply.value}; {_speed(reply)}"


def _four_at_once(model: Model) -> str:
    prompts = [f"Count up from {number}." for number in range(_STREAMS)]
    replies = list(model.map(prompts, regex=_NUMBERS, think=False, temperature=0, progress=False))
    return f"{sum(reply.usage.tokens_per_second for reply in replies):.1f} tokens a second in all"


_CHECKS = {"a thought": _thought, "a schema": _schema, "a prefill": _prefill, "four at once": _four_at_once}
