"""The `thinkstrict` command. It ends with a status and at most one line, whatever stops it, even while it starts."""

import errno
import gc
import io
import os
import signal
import sys

from thinkstrict.errors import USE_WSL, Error


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # in a locale that lacks a character
    gc.set_threshold(50_000)  # or the collector would walk all that the imports make, again and again
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run() -> None:
    from thinkstrict.cli.commands import cli
    from thinkstrict.cli.errors import exit_status, worded
    from thinkstrict.cli.terminal import say, saying_logs

    try:
        try:
            with saying_logs("thinkstrict.progress", "thinkstrict.client", "thinkstrict.extraction"):
                cli(prog_name="thinkstrict")
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except Error as error:
        say(f"thinkstrict: {worded(error)}")
        sys.exit(exit_status(error))
    except ModuleNotFoundError:
        if sys.platform == "win32":
            sys.exit(f"thinkstrict: {USE_WSL}")
        raise
    except OSError as error:  # such as a full disk under standard output, which Python would flush once more
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        place = error.filename or ("the output can't be written" if error.errno == errno.ENOSPC else None)
        say(f"thinkstrict: {place}: {error.strerror}" if place else f"thinkstrict: {error}")
        sys.exit(1)
