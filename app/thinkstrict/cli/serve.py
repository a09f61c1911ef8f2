"""The serve command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from thinkstrict.cli import options


def serve(
    model: Annotated[
        str | None,
        typer.Option(
            help="Serve this one model, under any name.", metavar="NAME|FILE.gguf", show_default="all present"
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    parallel: Annotated[int, typer.Option(min=1, max=128, help="Requests that run at once.")] = 4,
    ctx: options.Ctx = None,
    threads: Annotated[int | None, typer.Option(min=1, max=512, show_default="one a core")] = None,
    gpu_layers: options.GpuLayers = None,
    kv_type: options.KvType = None,
    mmproj: options.Mmproj = None,
    budget: Annotated[
        int | None, typer.Option(min=0, help="Default tokens for a thought.", show_default="from models.toml")
    ] = None,
    settle: Annotated[
        bool | None, typer.Option(help="End a thought once its answer has settled.", show_default=False)
    ] = None,
    chat_template: Annotated[Path | None, typer.Option(help="A Jinja template to use instead.", metavar="FILE")] = None,
    config: options.Config = None,
    api_key: options.OwnKey = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name that a proxy reaches this server by, or *.", metavar="NAME")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(help="A site whose pages may use this server, or *.", metavar="URL")
    ] = None,
) -> None:
    """Serve the OpenAI-compatible endpoint."""
    import asyncio
    import logging
    import sys

    from thinkstrict.cli.listening import open_access, open_port
    from thinkstrict.runtime.loading import open_host
    from thinkstrict.server import serving

    logging.basicConfig(format="%(message)s")
    logging.getLogger("thinkstrict").setLevel(logging.INFO)
    listener = open_port(host, port)
    access = open_access(listener.getsockname()[0], api_key, allow_host or (), allow_origin or ())
    sys.setswitchinterval(0.001)  # how long a stream's next chunk waits for a thread that is compiling
    overrides: dict[str, Any] = {"ctx": ctx, "gpu_layers": gpu_layers, "budget": budget, "settle": settle}
    overrides |= {"kv_type": kv_type, "mmproj": mmproj, "chat_template": chat_template}
    asyncio.run(
        serving.serve(
            open_host(model, config=config, parallel=parallel, threads=threads, **overrides), listener, access
        )
    )
