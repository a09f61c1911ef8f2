"""Shows on stderr how far a long step has come: a bar on a terminal, and a line for each tenth in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(step: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the share that is done, from 0 to 1."""
    console = Console(stderr=True)
    if console.is_interactive:
        with Progress(console=console, redirect_stdout=False) as bar:
            task = bar.add_task(escape(step), total=1)
            yield lambda share: bar.update(task, completed=share)
        return

    said = 0

    def say_tenths(share: float) -> None:
        nonlocal said
        if int(share * 10) > said:
            said = int(share * 10)
            say(f"{step}: {said * 10}%")

    say(step)
    yield say_tenths
