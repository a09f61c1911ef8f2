"""Renders a model's Jinja chat template. Templates come from downloaded files, so they run in the sandbox."""

import json
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import SandboxedEnvironment

#: The sample message that is rendered to find out how a template behaves.
QUESTION = {"role": "user", "content": "QUESTION"}


class TemplateError(ValueError):
    """The template does not parse, or refuses these messages."""


class _Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing in a prompt."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **layout: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which models were not trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


# Not the immutable sandbox: some templates append to lists. They are given copies.
_JINJA = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
_JINJA.filters["tojson"] = _to_json
_JINJA.globals.update(raise_exception=_refuse, strftime_now=lambda layout: datetime.now().strftime(layout))


class Template:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source = source
        try:
            self._template = _JINJA.from_string(source, globals={"bos_token": bos, "eos_token": eos})
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(f"line {error.lineno}: {error.message}") from None

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that it reads. Finding them takes as long as compiling it, and few requests need them."""
        return frozenset(meta.find_undeclared_variables(_JINJA.parse(self.source)))

    def render(self, messages: list[dict[str, Any]], /, *, think: bool, **arguments: Any) -> str:
        """The prompt for the assistant's next turn. `think` is always passed, since templates' defaults differ."""
        switch = {"enable_thinking": think, "thinking": think, "add_generation_prompt": True}
        try:
            return self._template.render(switch | arguments, messages=messages)
        except Exception as error:  # a template is a program, and may raise anything
            raise TemplateError(str(error) or repr(error)) from None

    def probe(self, messages: list[dict[str, Any]], /, *, think: bool = True, **arguments: Any) -> str:
        """Renders sample messages to find out what the template does. Returns "" if the template refuses them."""
        try:
            return self.render(messages, think=think, **arguments)
        except TemplateError:
            return ""


def usable_template(source: str | None, bos: str, eos: str) -> Template:
    advice = "give one with --chat-template FILE, or with chat_template in models.toml"
    if not source:
        raise TemplateError(f"the model has no chat template; {advice}")
    try:
        template = Template(source, bos, eos)
        if "QUESTION" not in template.render([QUESTION], think=True) or not template.render([QUESTION], think=False):
            raise TemplateError("it leaves the user's message out")
    except TemplateError as error:
        raise TemplateError(f"the chat template is broken ({error}); {advice}") from None
    return template
