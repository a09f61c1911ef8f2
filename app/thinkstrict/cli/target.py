"""Which model a command uses: the one on the server at --url, or one that it loads itself."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import thinkstrict
from thinkstrict.cli import options
from thinkstrict.cli.errors import CommandError

if TYPE_CHECKING:
    from thinkstrict.client.asker import Deferred
    from thinkstrict.client.session import Session

_USUAL_SLOTS, _MOST_SLOTS = 4, 128


@dataclass(frozen=True)
class Target:
    url: options.Url = None
    model: options.Model = None
    api_key: options.ApiKey = None
    threads: options.Threads = None
    config: options.Config = None
    retries: options.Retries = options.RETRIES

    def __post_init__(self) -> None:
        if self.url is not None and (self.threads or self.config):
            raise CommandError("--threads and --config set up a server, and the one at --url is running already")

    def open(self, slots: int = 1) -> "thinkstrict.Model":
        if self.url is not None:
            return thinkstrict.connect(self.url, api_key=self.api_key, model=self.model or None)
        return thinkstrict.load(self.model or None, config=self.config, parallel=slots, threads=self.threads)

    @contextlib.contextmanager
    def for_run(self, parallel: int | None) -> Iterator["Session | Deferred"]:
        """A model of the command's own is loaded only if there is something to ask."""
        from thinkstrict.client.asker import Deferred

        with contextlib.ExitStack() as stack:

            def session() -> "Session":
                return stack.enter_context(self.open(min(parallel or _USUAL_SLOTS, _MOST_SLOTS)))._session

            if self.url is not None:
                yield session()
                return
            from thinkstrict.models.catalog import load_catalog
            from thinkstrict.models.store import fingerprint, present

            model = load_catalog(self.config).resolve(self.model)
            yield Deferred(model.name, fingerprint(present(model)), session)
