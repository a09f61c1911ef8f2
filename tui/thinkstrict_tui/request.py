"""Writes a reply's request as arguments for the Python API, and as curl or Python code to copy."""

import json
import pprint
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from thinkstrict.client.opening import KEY_VARIABLE
from thinkstrict.client.request import Request
from thinkstrict.documents.message import user_message
from thinkstrict_tui.chat import Reply, Turn
from thinkstrict_tui.constraints import constraint_argument

Body = dict[str, Any]
Arguments = dict[str, Any]

THINK_FIELD = "chat_template_kwargs.enable_thinking"
_OPENAI_FIELDS = ("model", "messages", "response_format", "temperature", "seed")


@dataclass(frozen=True)
class Endpoint:
    """Where a copied request is sent."""

    root: str
    keyed: bool = False


def request_arguments(earlier: Sequence[Turn], turn: Turn, reply: Reply) -> Arguments:
    settings, prefill = reply.settings, reply.prefill
    messages = [{"role": "system", "content": settings.system}] if settings.system.strip() else []
    for past in earlier:
        if answer := past.replies[0].answer:  # templates demand that the roles alternate
            messages += [*_asked(past), {"role": "assistant", "content": answer}]
    messages += _asked(turn)
    if prefill.thought or prefill.answer:
        thought = {"reasoning_content": prefill.thought} if prefill.thought else {}
        messages.append({"role": "assistant", "content": prefill.answer, **thought})
    return {
        "prompt": messages,
        "model": settings.model,
        **constraint_argument(turn.constraint),
        # Unlike think=True, this is no error on a model that can't think.
        "chat_template_kwargs": {"enable_thinking": settings.think},
        "budget": settings.budget if settings.think else None,
        "settle": settings.settle if settings.think else None,
        "temperature": settings.temperature,
        "seed": settings.seed,
        "confidence": turn.constraint.kind in ("schema", "regex", "choice") or None,
        "grounded": (settings.grounded and turn.constraint.kind == "schema") or None,
    }


def _asked(turn: Turn) -> list[Body]:
    files = [user_message(each.text, each.images, transcribed=bool(each.text)) for each in turn.files]
    return [*files, {"role": "user", "content": turn.prompt}]


def request_body(arguments: Arguments) -> Body:
    options = dict(arguments)
    prompt, schema = options.pop("prompt"), options.pop("schema", None)
    return Request(schema, options).body(prompt)


def as_curl(endpoint: Endpoint, body: Body) -> str:
    """The key is named and not written out, since a snippet gets pasted where others read it."""
    lines = [f"curl {shlex.quote(f'{endpoint.root}/v1/chat/completions')}", "-H 'Content-Type: application/json'"]
    lines += [f'-H "Authorization: Bearer ${KEY_VARIABLE}"'] * endpoint.keyed
    lines.append(f"-d {shlex.quote(json.dumps(body, indent=2, ensure_ascii=False))}")
    return " \\\n  ".join(lines) + "\n"


def as_python(endpoint: Endpoint, body: Body) -> str:
    arguments = {"model": "default"} | {name: body[name] for name in _OPENAI_FIELDS if name in body}
    arguments["extra_body"] = {name: value for name, value in body.items() if name not in _OPENAI_FIELDS}
    written = "".join(_argument(name, value) for name, value in arguments.items())
    key = f"os.environ[{KEY_VARIABLE!r}]" if endpoint.keyed else "'none'"
    return (
        "import os\n\n" * endpoint.keyed + "from openai import OpenAI\n\n"
        f"client = OpenAI(base_url={f'{endpoint.root}/v1'!r}, api_key={key})\n"
        f"reply = client.chat.completions.create(\n{textwrap.indent(written, '    ')})\n"
        "print(reply.choices[0].message.content)\n"
    )


def _argument(name: str, value: Any) -> str:
    margin = " " * (len(name) + 1)
    return f"{name}={textwrap.indent(pprint.pformat(value, width=90, sort_dicts=False), margin).lstrip()},\n"
