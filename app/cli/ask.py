"""The ask command."""

import json
import sys
from typing import Annotated, Any

import typer

from app.cli.errors import CommandError
from app.cli.files import read_schema, read_text


def ask(
    prompt: Annotated[str, typer.Argument(help="The question.")],
    schema: Annotated[str | None, typer.Option(help="A JSON schema for the answer.", metavar="FILE")] = None,
    regex: Annotated[str | None, typer.Option(help="A pattern that the whole answer matches.")] = None,
    choice: Annotated[list[str] | None, typer.Option(help="One possible answer; repeat it for each.")] = None,
    grammar: Annotated[str | None, typer.Option(help="GBNF for the answer.", metavar="FILE")] = None,
    prefill: Annotated[str | None, typer.Option(help="The start of the answer.")] = None,
    think: Annotated[bool | None, typer.Option("--think/--no-think", help="Think first.", show_default=False)] = None,
    budget: Annotated[int | None, typer.Option(min=0, help="Most tokens for the thought.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="Most tokens for thought and answer.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE.gguf")] = None,
    url: Annotated[str | None, typer.Option(help="A running server.", show_default="start one")] = None,
) -> None:
    """Print one answer on stdout, and the thought on stderr."""
    body = {
        "model": model,
        "messages": [{"role": "user", "content": prompt}] + [{"role": "assistant", "content": prefill}] * bool(prefill),
        "json_schema": schema and read_schema(schema),
        "regex": regex,
        "guided_choice": choice,
        "grammar": grammar and read_text(grammar),
        "think": think,
        "reasoning_budget_tokens": budget,
        "max_tokens": max_tokens,
        "echo": True,
        "stream": True,
    }
    if url:
        _stream(url.rstrip("/").removesuffix("/v1"), body)
        return
    from app.cli.hosting import open_host, private_server

    with private_server(open_host(model)) as root:
        _stream(root, body | {"model": None})


def _stream(root: str, body: dict[str, Any]) -> None:
    import httpx

    thinking = False
    try:
        with httpx.stream("POST", f"{root}/v1/chat/completions", json=body, timeout=None) as response:
            if response.is_error:
                raise CommandError(json.loads(response.read())["error"]["message"])
            for line in response.iter_lines():
                if not line.startswith("data: {"):
                    continue
                chunk = json.loads(line.removeprefix("data: "))
                if "error" in chunk:
                    raise CommandError(chunk["error"]["message"])
                choice = chunk["choices"][0]
                if text := choice["delta"].get("reasoning_content"):
                    thinking = True
                    print(text, end="", file=sys.stderr, flush=True)
                if text := choice["delta"].get("content"):
                    if thinking:
                        thinking = False
                        print(file=sys.stderr)
                    print(text, end="", flush=True)
    except httpx.HTTPError as error:
        raise CommandError(f"the server at {root} does not answer: {error}") from None
    print()
    if choice["finish_reason"] == "length":
        raise CommandError("the answer was cut short; raise --max-tokens")
