"""Writes the body of a reply's request, and that request as curl or Python."""

import json
import pprint
import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

from thinkstrict_tui.chat import Reply, Turn
from thinkstrict_tui.constraints import request_fields

Body = dict[str, Any]

THINK_FIELD = "chat_template_kwargs.enable_thinking"
KEY_VARIABLE = "THINKSTRICT_API_KEY"
_OPENAI_FIELDS = ("model", "messages", "response_format", "temperature", "seed")


def request_body(earlier: Sequence[Turn], turn: Turn, reply: Reply) -> Body:
    settings, prefill = reply.settings, reply.prefill
    messages = [{"role": "system", "content": settings.system}] if settings.system.strip() else []
    for past in earlier:
        if answer := past.replies[0].answer:  # templates demand that the roles alternate
            messages += [{"role": "user", "content": past.prompt}, {"role": "assistant", "content": answer}]
    messages.append({"role": "user", "content": turn.prompt})
    if prefilled := bool(prefill.thought or prefill.answer):
        thought = {"reasoning_content": prefill.thought} if prefill.thought else {}
        messages.append({"role": "assistant", "content": prefill.answer, **thought})
    body = {
        "model": settings.model,
        "messages": messages,
        **request_fields(turn.constraint),
        # Of the ways to turn thinking on, this is one that a model which can't think does not refuse.
        "chat_template_kwargs": {"enable_thinking": settings.think},
        "reasoning_budget_tokens": settings.budget if settings.think else None,
        "temperature": settings.temperature,
        "seed": settings.seed,
        "echo": prefilled or None,
    }
    return {name: value for name, value in body.items() if value is not None}


def as_curl(root: str, body: Body, *, keyed: bool) -> str:
    """The key is named and not written out, since a snippet gets pasted where others read it."""
    lines = [f"curl {shlex.quote(f'{root}/v1/chat/completions')}", "-H 'Content-Type: application/json'"]
    lines += [f'-H "Authorization: Bearer ${KEY_VARIABLE}"'] * keyed
    lines.append(f"-d {shlex.quote(json.dumps(body, indent=2, ensure_ascii=False))}")
    return " \\\n  ".join(lines) + "\n"


def as_python(root: str, body: Body, *, keyed: bool) -> str:
    arguments = {"model": "default"} | {name: body[name] for name in _OPENAI_FIELDS if name in body}
    arguments["extra_body"] = {name: value for name, value in body.items() if name not in _OPENAI_FIELDS}
    written = "".join(_argument(name, value) for name, value in arguments.items())
    key = f"os.environ[{KEY_VARIABLE!r}]" if keyed else "'none'"
    return (
        "import os\n\n" * keyed + "from openai import OpenAI\n\n"
        f"client = OpenAI(base_url={f'{root}/v1'!r}, api_key={key})\n"
        f"reply = client.chat.completions.create(\n{textwrap.indent(written, '    ')})\n"
        "print(reply.choices[0].message.content)\n"
    )


def _argument(name: str, value: Any) -> str:
    margin = " " * (len(name) + 1)
    return f"{name}={textwrap.indent(pprint.pformat(value, width=90, sort_dicts=False), margin).lstrip()},\n"
