"""Makes a `Host` from a model's name and the options that it is loaded with."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from thinkstrict.engine.protocol.model import Settings
from thinkstrict.models.catalog import Model, load_catalog
from thinkstrict.models.store import fetch
from thinkstrict.runtime.host import Host


def open_host(
    name: str | None,
    config: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    parallel: int = 4,
    threads: int | None = None,
) -> Host:
    """Fetches the model if need be. With no `name`, every model that is present is on offer."""
    given = {key: value for key, value in (overrides or {}).items() if value is not None}

    def overridden(model: Model) -> Model:
        return model.model_copy(update=given)

    catalog = load_catalog(config)
    model = overridden(catalog.resolve(name))
    others = None if name else {each: overridden(other) for each, other in catalog.models.items()}
    return Host(model, Settings(fetch(model), model.ctx, parallel, threads, model.gpu_layers), others)
