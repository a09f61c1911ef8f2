"""Which model a command uses: the one on the server at --url, or one that it loads itself."""

from dataclasses import dataclass
from pathlib import Path

import thinkstrict
from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.options import RETRIES


@dataclass(frozen=True)
class Target:
    url: str | None
    model: str | None
    api_key: str | None
    threads: int | None
    config: Path | None
    retries: int = RETRIES

    def __post_init__(self) -> None:
        if self.url is not None and (self.threads or self.config):
            raise CommandError("--threads and --config set up a server, and the one at --url is running already")

    def own_model(self) -> str:
        """The name of the model that `open` would load."""
        from thinkstrict.models.catalog import load_catalog

        return load_catalog(self.config).resolve(self.model).name

    def open(self, slots: int = 1) -> thinkstrict.Model:
        if self.url is not None:
            return thinkstrict.connect(self.url, api_key=self.api_key, model=self.model or None)
        return thinkstrict.load(self.model or None, config=self.config, parallel=slots, threads=self.threads)
