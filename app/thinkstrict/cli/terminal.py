"""Writes to stdout and stderr. A model's escape codes never reach a terminal, and a closed pipe is no error."""

import contextlib
import logging
import os
import re
import signal
import sys
from collections.abc import Iterator

import typer

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """With every control character but tab and newline spelled out, in a way that leaves JSON valid."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str, end: str = "\n") -> None:
    print(inert(text), end=end, file=sys.stderr, flush=True)


def show(text: str) -> None:
    """A file or a pipe gets the text as it is, in UTF-8 whatever the locale."""
    if sys.stdout.isatty():
        sys.stdout.buffer.write(inert(text).encode(sys.stdout.encoding, "backslashreplace"))
    else:
        sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        with tqdm.external_write_mode(sys.stderr, nolock=True):  # above any bar
            say(record.getMessage())


@contextlib.contextmanager
def saying_logs(*names: str) -> Iterator[None]:
    """The library only logs its notes, its retries and, where it shows no bar, its progress. A command prints them."""
    handler, loggers = _Saying(), [logging.getLogger(name) for name in names]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger in loggers:
            logger.handlers, logger.propagate = [], True
            logger.setLevel(logging.NOTSET)


@contextlib.contextmanager
def quiet_ending() -> Iterator[None]:
    """Ends without a trace on Ctrl-C or a closed pipe, with the status that a shell gives that signal."""
    try:
        yield
    except KeyboardInterrupt:
        raise typer.Exit(128 + signal.SIGINT) from None
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # Python flushes both once more on its way out
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None
