"""The entry point of a reading process, which reads a file or draws a page for each request that it is sent."""

import fcntl
import json
import os
import pickle
import pkgutil
import resource
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from thinkstrict.documents import allowance
from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.json_form import to_json
from thinkstrict.documents.processes import DONE, OUT_OF_MEMORY, REFUSED
from thinkstrict.documents.reading import Kind, read_document
from thinkstrict.errors import Error

_NICENESS = 5  # the model's threads go first


def _read(data: bytes, kind: Kind, encoding: str) -> bytes:
    return json.dumps(to_json(read_document(data, kind, encoding), data)).encode()


def _draw(data: bytes, name: str, *arguments: Any) -> bytes:
    if not name.endswith(":draw"):  # the name comes from a stored file
        raise DocumentError(f"can't be drawn by {name}")
    image = pkgutil.resolve_name(f"{__package__}.{name}")(data, *arguments)
    return image.data if image else b""


_VERBS: dict[str, Callable[..., bytes]] = {"read": _read, "draw": _draw}


def _reply(connection: Connection) -> bytes:
    try:
        seconds, verb, *arguments = pickle.loads(connection.recv_bytes())
        allowance.start(seconds)
        return DONE + _VERBS[verb](connection.recv_bytes(), *arguments)
    except Exception as error:
        if _is_lack_of_memory(error):
            return OUT_OF_MEMORY
        message = str(error) if isinstance(error, Error) else f"can't be read: {error!r:.200}"
        return REFUSED + message.encode(errors="replace")


def _is_lack_of_memory(error: BaseException | None) -> bool:
    """A reader takes any library's error for damage, so those that led to its own are looked at too."""
    return error is not None and (isinstance(error, MemoryError) or _is_lack_of_memory(error.__context__))


def _end_with_parent(lifeline: int) -> None:
    """The pipe closes when the parent ends. PR_SET_PDEATHSIG would fire as soon as the parent's thread does."""

    def wait() -> None:
        os.read(lifeline, 1)
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
    if sys.platform == "linux":  # where SIGIO ends a process, even while a library holds the GIL
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    requests, lifeline = map(int, sys.argv[1:])
    _end_with_parent(lifeline)
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash leaves no dump of a user's file
    connection = Connection(requests)
    while True:
        connection.send_bytes(_reply(connection))


if __name__ == "__main__":
    main()
