"""The model that `load` and `connect` return."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Mapping
from typing import Any, Self, TypeVar, Unpack, overload

from pydantic import TypeAdapter
from typing_extensions import TypeForm

from grammars import Grammar
from thinkstrict.client.mapping import Mapper
from thinkstrict.client.options import AskOptions, MapOptions
from thinkstrict.client.reply import OfferedModel, Reply
from thinkstrict.client.request import Prompt
from thinkstrict.client.session import Session
from thinkstrict.client.streams import AsyncStream, Stream
from thinkstrict.errors import Error

Value = TypeVar("Value")
Untyped = Mapping[str, Any] | bool | TypeAdapter[Any]
Prompts = Iterable[Prompt] | AsyncIterable[Prompt]
Text = re.Pattern[str] | Grammar | None  # with these, the value is the answer's text


class Model:
    """Any number of threads may use it at once. Close it, or use it in a `with` block, to free its memory."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def aio(self) -> "AsyncModel":
        """The same methods, for `await` and `async for`."""
        return AsyncModel(self._session)

    @property
    def name(self) -> str:
        """The model that answers a request that names none."""
        return self._session.model or self._session.loop.wait(self._session.health).model

    @property
    def slots(self) -> int:
        """How many requests run at once."""
        return self._session.loop.wait(self._session.health).slots

    @property
    def context(self) -> int | None:
        """The most tokens that the loaded model takes for a prompt and its reply. None if the server does not say."""
        return self._session.loop.wait(self._session.health).context

    def models(self) -> list[OfferedModel]:
        """Those that the `model` keyword can name, the loaded one first."""
        return self._session.loop.wait(self._session.models)

    @overload
    def ask(self, prompt: Prompt, schema: Text = None, **options: Unpack[AskOptions]) -> Reply[str]: ...
    @overload
    def ask(self, prompt: Prompt, schema: Untyped, **options: Unpack[AskOptions]) -> Reply[Any]: ...
    @overload
    def ask(self, prompt: Prompt, schema: TypeForm[Value], **options: Unpack[AskOptions]) -> Reply[Value]: ...
    def ask(self, prompt: Prompt, schema: object = None, **options: Unpack[AskOptions]) -> Reply[Any]:
        """Lets the model think, and returns an answer that fits `schema`.

        `prompt` is a text or a list of OpenAI messages. `schema` is any type that pydantic takes, a JSON schema, a
        compiled pattern or a `grammars.Grammar`. An answer that is cut short or refused raises `AnswerError`.
        """
        request = self._session.request(schema, options)
        outcome = self._session.start(request, prompt)
        try:
            return request.finished(outcome.result())
        finally:
            outcome.cancel()  # after Ctrl-C

    @overload
    def stream(self, prompt: Prompt, schema: Text = None, **options: Unpack[AskOptions]) -> Stream[str]: ...
    @overload
    def stream(self, prompt: Prompt, schema: Untyped, **options: Unpack[AskOptions]) -> Stream[Any]: ...
    @overload
    def stream(self, prompt: Prompt, schema: TypeForm[Value], **options: Unpack[AskOptions]) -> Stream[Value]: ...
    def stream(self, prompt: Prompt, schema: object = None, **options: Unpack[AskOptions]) -> Stream[Any]:
        """As `ask`, but yields the thought and the answer as they come. The last part has the whole `reply`."""
        return Stream(self._session, self._session.request(schema, options), prompt)

    @overload
    def map(
        self, prompts: Iterable[Prompt], schema: Text = None, **options: Unpack[MapOptions]
    ) -> Generator[Reply[str]]: ...
    @overload
    def map(
        self, prompts: Iterable[Prompt], schema: Text = None, *, return_exceptions: bool, **options: Unpack[MapOptions]
    ) -> Generator[Reply[str] | Error]: ...
    @overload
    def map(
        self, prompts: Iterable[Prompt], schema: Untyped, **options: Unpack[MapOptions]
    ) -> Generator[Reply[Any]]: ...
    @overload
    def map(
        self, prompts: Iterable[Prompt], schema: Untyped, *, return_exceptions: bool, **options: Unpack[MapOptions]
    ) -> Generator[Reply[Any] | Error]: ...
    @overload
    def map(
        self, prompts: Iterable[Prompt], schema: TypeForm[Value], **options: Unpack[MapOptions]
    ) -> Generator[Reply[Value]]: ...
    @overload
    def map(
        self,
        prompts: Iterable[Prompt],
        schema: TypeForm[Value],
        *,
        return_exceptions: bool,
        **options: Unpack[MapOptions],
    ) -> Generator[Reply[Value] | Error]: ...
    def map(
        self,
        prompts: Iterable[Prompt],
        schema: object = None,
        *,
        return_exceptions: bool = False,
        **options: Unpack[MapOptions],
    ) -> Generator[Any]:
        """Asks each prompt, as many at once as there are slots, and yields the replies in the prompts' order.

        A prompt that fails raises when its turn comes. With `return_exceptions`, its error is yielded instead.
        """
        return Mapper(self._session, prompts, schema, return_exceptions, options).replies(prompts)

    def close(self) -> None:
        """Cancels the requests in flight, and ends the worker process if `load` started one."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncModel:
    """A `Model`'s methods for any event loop. Cancelling the task cancels the request."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def models(self) -> list[OfferedModel]:
        return await asyncio.wrap_future(self._session.loop.submit(self._session.models))

    @overload
    async def ask(self, prompt: Prompt, schema: Text = None, **options: Unpack[AskOptions]) -> Reply[str]: ...
    @overload
    async def ask(self, prompt: Prompt, schema: Untyped, **options: Unpack[AskOptions]) -> Reply[Any]: ...
    @overload
    async def ask(self, prompt: Prompt, schema: TypeForm[Value], **options: Unpack[AskOptions]) -> Reply[Value]: ...
    async def ask(self, prompt: Prompt, schema: object = None, **options: Unpack[AskOptions]) -> Reply[Any]:
        request = self._session.request(schema, options)
        return request.finished(await asyncio.wrap_future(self._session.start(request, prompt)))

    @overload
    def stream(self, prompt: Prompt, schema: Text = None, **options: Unpack[AskOptions]) -> AsyncStream[str]: ...
    @overload
    def stream(self, prompt: Prompt, schema: Untyped, **options: Unpack[AskOptions]) -> AsyncStream[Any]: ...
    @overload
    def stream(self, prompt: Prompt, schema: TypeForm[Value], **options: Unpack[AskOptions]) -> AsyncStream[Value]: ...
    def stream(self, prompt: Prompt, schema: object = None, **options: Unpack[AskOptions]) -> AsyncStream[Any]:
        return AsyncStream(self._session, self._session.request(schema, options), prompt)

    @overload
    def map(
        self, prompts: Prompts, schema: Text = None, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Reply[str]]: ...
    @overload
    def map(
        self, prompts: Prompts, schema: Text = None, *, return_exceptions: bool, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Reply[str] | Error]: ...
    @overload
    def map(self, prompts: Prompts, schema: Untyped, **options: Unpack[MapOptions]) -> AsyncGenerator[Reply[Any]]: ...
    @overload
    def map(
        self, prompts: Prompts, schema: Untyped, *, return_exceptions: bool, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Reply[Any] | Error]: ...
    @overload
    def map(
        self, prompts: Prompts, schema: TypeForm[Value], **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Reply[Value]]: ...
    @overload
    def map(
        self, prompts: Prompts, schema: TypeForm[Value], *, return_exceptions: bool, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Reply[Value] | Error]: ...
    def map(
        self, prompts: Prompts, schema: object = None, *, return_exceptions: bool = False, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Any]:
        return Mapper(self._session, prompts, schema, return_exceptions, options).async_replies(prompts)
