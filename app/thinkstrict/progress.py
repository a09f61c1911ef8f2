"""Shows progress on stderr when someone is watching it, on a terminal or in a notebook."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Where no bar is shown, a line for each tenth goes to this log. The commands print it, and the library does not.
log = logging.getLogger(__name__)

_LOG_EVERY = 10.0  # seconds


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or bool(sys.stderr and sys.stderr.isatty())


def say(text: str) -> None:
    if _is_watched():
        print(text, file=sys.stderr, flush=True)
    else:
        log.info("%s", text)


@contextmanager
def progress(step: str) -> Iterator[Callable[[float], object]]:
    """Yields a function to call with the share that is done, from 0 to 1."""
    if _is_watched():
        from tqdm import tqdm  # its plain bar needs no widgets in a notebook

        with tqdm(desc=step, total=1000, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
            yield lambda share: bar.update(int(1000 * share) - bar.n)
        return

    logged = 0

    def log_tenths(share: float) -> None:
        nonlocal logged
        if int(share * 10) > logged:
            logged = int(share * 10)
            log.info("%s: %d%%", step, logged * 10)

    log.info("%s", step)
    yield log_tenths


@contextmanager
def counter(step: str, total: int | None, *, shown: bool) -> Iterator[Callable[[], object]]:
    """Yields a function to call after each reply."""
    if not (shown and _is_watched()):
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=step, total=total, unit=" replies") as bar:
        yield bar.update


@contextmanager
def status(total: int, done: int, *, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Yields a function to call with how many are done, and that in words. A log gets the words now and then."""
    if shown and _is_watched():
        from tqdm import tqdm

        with tqdm(desc="Answering", total=total, initial=done, bar_format="|{bar:30}| {desc}", leave=False) as bar:

            def draw(count: int, text: str) -> None:
                bar.set_description_str(text, refresh=False)
                bar.update(count - bar.n)

            yield draw
        return

    logged = time.monotonic()

    def log_sometimes(count: int, text: str) -> None:
        nonlocal logged
        if shown and time.monotonic() - logged >= _LOG_EVERY:
            logged = time.monotonic()
            log.info("%s", text)

    yield log_sometimes
