"""Which server `ask` and `batch` talk to: the one at --url, or one that lives as long as the command."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from thinkstrict.cli.client import Client
from thinkstrict.cli.errors import CommandError


@dataclass(frozen=True)
class Target:
    url: str | None
    model: str | None
    api_key: str | None
    retries: int
    threads: int | None
    config: Path | None

    def __post_init__(self) -> None:
        if self.url is not None and (self.threads or self.config):
            raise CommandError("--threads and --config set up a server, and the one at --url is running already")
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise CommandError("the API key has a line break or another character that HTTP can't carry")

    def own_model(self) -> str:
        """The name of the model that a server of our own would load."""
        from thinkstrict.models.catalog import load_catalog

        return load_catalog(self.config).resolve(self.model).name

    @contextlib.contextmanager
    def client(self, slots: int = 1) -> Iterator[Client]:
        if self.url is not None:
            yield Client(server_root(self.url), self.api_key, self.retries)
            return
        from thinkstrict.cli.hosting import private_server
        from thinkstrict.runtime.loading import open_host

        with private_server(open_host(self.model, self.config, parallel=slots, threads=self.threads)) as root:
            yield Client(httpx.URL(root), None, self.retries)


def server_root(url: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        root = httpx.URL((url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1"))
        if root.scheme in ("http", "https") and root.host and (root.port or 0) < 2**16:
            return root
    raise CommandError(f"--url {url!r} is not a server's address, such as http://127.0.0.1:8080")
