"""The results of `batch` and `extract`, for a `for` loop, an `async for` loop or `await`."""

import asyncio
import contextlib
import itertools
import re
from collections.abc import AsyncIterator, Coroutine, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, overload

from thinkstrict.errors import ArgumentError, Error, RunError
from thinkstrict.extraction import exact
from thinkstrict.extraction.result import Result
from thinkstrict.options import EvaluateOptions, declared
from thinkstrict.replies import Value

if TYPE_CHECKING:
    from thinkstrict.client.runs import Runner, Steps


class Results(Sequence[Result[Value]]):
    """In the inputs' order. Those that are not there yet are asked for as they are read, and all can be read again."""

    def __init__(self, runner: "Runner", steps: "Steps") -> None:
        self._runner, self._steps = runner, steps
        self._results: list[Result[Value]] = []
        self._error: BaseException | None = None
        self._step()

    def __len__(self) -> int:
        return self._runner.tally.total

    def __iter__(self) -> Iterator[Result[Value]]:
        for index in itertools.count():
            if not self._reach(index):
                return
            yield self._results[index]

    @overload
    def __getitem__(self, index: int) -> Result[Value]: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result[Value]]: ...
    def __getitem__(self, index: int | slice) -> Result[Value] | list[Result[Value]]:
        self._reach(index if isinstance(index, int) and index >= 0 else len(self))
        return self._results[index]

    def __repr__(self) -> str:
        return f"<Results: {self._runner.tally.summary()}>"

    def rows(self) -> list[dict[str, Any]]:
        """The rows of the table, each by its columns' names, as `pandas.DataFrame` or `polars.DataFrame` takes them."""
        from thinkstrict.extraction.tables.table import Table  # it loads the schema libraries

        table = Table.of(self._runner.task, self)
        return list(exact.plain([table.values(row) for row in table.rows.values()]))

    def close(self) -> None:
        """Cancels the requests in flight. So does dropping the results."""
        if len(self._results) < len(self):
            self._error = self._error or RunError("these results were closed before all had come")
        self._steps.close()

    def _reach(self, index: int) -> bool:
        while index >= len(self._results) and (result := self._step()):
            self._results.append(result)
        return index < len(self._results)

    def _step(self) -> Result[Value] | None:
        """What stopped the run is raised at each later try, so that a part is never taken for the whole."""
        if self._error:
            raise self._error
        try:
            return next(self._steps, None)
        except BaseException as error:
            if isinstance(error, RunError | ArgumentError):
                name_keywords(error)
            self._error = error
            raise


def name_keywords(error: Error) -> None:
    """Has the message name Python's keywords, in place of the commands' flags."""
    error.args = (re.sub(r"(?<![\w-])--([a-z-]+)", _as_keyword, str(error)),)


def _as_keyword(flag: re.Match[str]) -> str:
    name = flag[1].replace("-", "_")
    spelled = {"redo": "redo=True", "no_schema_in_prompt": "schema_in_prompt=False", "prompt": "prompt"}
    return spelled.get(name, name if name in declared(EvaluateOptions) else flag[0])


def results_of(runner: "Runner", steps: "Steps") -> Results[Any]:
    """With an output, the run has ended when this returns."""
    results = Results[Any](runner, steps)
    if "output" in runner.options:
        list(results)
    return results


class AsyncResults(Coroutine[Any, Any, Results[Value]]):
    """`await` gives the `Results` when the run has ended, and `async for` gives each result as it comes.

    Reading files and tables blocks, so the run has a thread of its own. Cancelling the task stops it.
    """

    def __init__(self, runner: "Runner", steps: "Steps") -> None:
        self._runner, self._steps = runner, steps
        self._results: Results[Value] | None = None
        self._awaited: Coroutine[Any, Any, Results[Value]] | None = None

    async def __aiter__(self) -> AsyncIterator[Result[Value]]:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "thinkstrict-run") as thread:
            try:
                pending = await loop.run_in_executor(thread, self._begun)
                while result := await loop.run_in_executor(thread, next, pending, None):
                    yield result
            finally:
                if not self._runner.stop.done():
                    self._runner.stop.set_result(None)
                await asyncio.shield(loop.run_in_executor(thread, self._end))

    def _begun(self) -> Iterator[Result[Value]]:
        if self._results is None:
            self._results = Results(self._runner, self._steps)
        return iter(self._results)

    def _end(self) -> None:
        if self._results is not None:
            self._results.close()

    def __await__(self) -> Generator[Any, None, Results[Value]]:
        return self._whole().__await__()

    def send(self, value: Any) -> Any:
        return self._whole().send(value)

    def throw(self, *arguments: Any) -> Any:
        return self._whole().throw(*arguments)

    def close(self) -> None:
        self._whole().close()

    def _whole(self) -> Coroutine[Any, Any, Results[Value]]:
        """Made only when it is asked for, as Python warns of a coroutine that is never awaited."""

        async def whole() -> Results[Value]:
            async with contextlib.aclosing(aiter(self)) as results:  # type: ignore[type-var]
                async for _ in results:
                    pass
            assert self._results is not None
            return self._results

        self._awaited = self._awaited or whole()
        return self._awaited
