"""The models command."""

from thinkstrict.cli import options


def models(config: options.Config = None) -> None:
    """List the models that have names, and which of them are on this machine."""
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Column, Table

    from thinkstrict.models.catalog import load_catalog
    from thinkstrict.models.store import present

    catalog = load_catalog(config)
    table = Table(Column("name", no_wrap=True), Column("present", no_wrap=True), "about", box=None, pad_edge=False)
    for name, model in catalog.models.items():
        path = present(model)
        table.add_row(
            f"{name} (default)" if name == catalog.default else name,
            decimal(path.stat().st_size) if path else "no",
            model.description or str(model.sources[0]),
        )
    Console(markup=False, emoji=False, highlight=False).print(table)
