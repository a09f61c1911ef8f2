"""The cluster command."""

import importlib.util
import os
from pathlib import Path
from typing import Annotated

import typer

from thinkstrict.cli import options
from thinkstrict.cli.errors import CommandError


def cluster(
    replicas: Annotated[int, typer.Option(min=1, help="Engines, each with its own copy of the model.")] = 2,
    address: Annotated[
        str | None, typer.Option(help="A running Ray cluster, or auto.", show_default="start one on this machine")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|FILE.gguf", show_default="the default model")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8080,
    parallel: Annotated[int, typer.Option(min=1, max=128, help="Requests that a replica runs at once.")] = 4,
    threads: Annotated[
        int | None, typer.Option(min=1, max=512, help="Cores for a replica.", show_default="an even share")
    ] = None,
    gpus: Annotated[float, typer.Option(min=0, help="GPUs for a replica.")] = 0,
    config: options.Config = None,
    api_key: options.OwnKey = None,
) -> None:
    """Serve from several replicas, on one machine or many, through Ray Serve."""
    if not importlib.util.find_spec("ray"):
        raise CommandError("this needs the ray extra; in the checkout, run .venv/bin/pip install -e '.[ray]'")
    # Ray reads both as it is imported. The second keeps a cluster of one machine on loopback.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

    from thinkstrict.cli.listening import open_access, open_port
    from thinkstrict.models.catalog import load_catalog
    from thinkstrict.server.replicas import Deployment, deploy

    with open_port(host, port) as listener:
        access = open_access(listener.getsockname()[0], api_key, (), ())
    catalog = load_catalog(config)
    catalog.resolve(model)  # a wrong name is reported here, not by each replica
    name = model or catalog.default
    name = name if name in catalog.models else str(Path(name).expanduser().absolute())
    deploy(
        Deployment(name, config and config.absolute(), replicas, parallel, threads, gpus, access), address, host, port
    )
