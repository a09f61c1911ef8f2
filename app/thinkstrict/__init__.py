"""Reliable structured answers from a reasoning model on your own machine.

    with thinkstrict.load("smollm3-3b") as model:
        print(model.ask("We had 3 crates of 17 apples, and sold 9. How many are left?", int).value)

Names are imported on first use, so that the worker process and `--help` don't load the client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from thinkstrict.errors import ArgumentError, Error, ModelError, RequestError, RunError, UnavailableError

__version__ = "0.2.0"
__all__ = [
    "AnswerError",
    "ArgumentError",
    "Call",
    "Error",
    "Evaluation",
    "Evidence",
    "Field",
    "Model",
    "ModelError",
    "Part",
    "Reply",
    "RequestError",
    "Result",
    "Results",
    "RunError",
    "Trial",
    "UnavailableError",
    "Usage",
    "connect",
    "fields",
    "load",
]

if TYPE_CHECKING:
    from thinkstrict.client.model import Model
    from thinkstrict.client.opening import connect, load
    from thinkstrict.client.results import Results
    from thinkstrict.extraction.evaluation.wording import Evaluation
    from thinkstrict.extraction.result import Result
    from thinkstrict.extraction.shorthand import fields
    from thinkstrict.replies import AnswerError, Call, Evidence, Field, Part, Reply, Trial, Usage
else:
    _HOMES = {
        "client.model": ("Model",),
        "client.opening": ("connect", "load"),
        "client.results": ("Results",),
        "extraction.evaluation.wording": ("Evaluation",),
        "extraction.result": ("Result",),
        "extraction.shorthand": ("fields",),
        "replies": ("AnswerError", "Call", "Evidence", "Field", "Part", "Reply", "Trial", "Usage"),
    }

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
