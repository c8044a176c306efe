"""`failsafe`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each, meant
from fairsteer.model.text import counted, printable

if TYPE_CHECKING:
    from fairsteer.actuation.failsafe import Rescued

app = typer.Typer()


@app.command()
def failsafe(
    unless_led: Annotated[
        bool,
        typer.Option("--unless-led", help="For scripts: do nothing where a daemon leads, or during a pause."),
    ] = False,
    dry_run: o.DryRun = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Lift caps and restore priorities, even with the store down. It does not pause."""
    from fairsteer.actuation.failsafe import Order
    from fairsteer.service.connect import open_rescuer

    order = Order("no daemon leads" if unless_led else "it was asked for", dry_run=dry_run)

    def work(name: str) -> Answer:
        view = configured(config, store, essentials=[name]).on(name)
        return _answer(open_rescuer(view, unasked=unless_led).run(order), dry_run)

    for_each(meant(configured(config, store, essentials=[]), cluster), work, format, urgent=True)


def _answer(result: "Rescued", dry_run: bool) -> Answer:
    from fairsteer.cli import views

    entries = result.written.entries
    data = {
        "dry_run": dry_run,
        "source": result.source,
        "skipped": result.skipped or None,
        "restored": result.restored,
        "changes": [*map(views.change_json, result.changes)]
        if dry_run
        else [*map(views.entry_json, entries)],
        "left": result.left,
    }
    warnings = [*result.warnings, *(f"left alone: {what}" for what in result.left)]
    if result.skipped:
        return Answer(data, views.paragraph(f"Nothing was done, as {result.skipped}."), warnings)
    error = result.unfinished and f"not every value could be restored ({result.unfinished}); try again"
    if dry_run:
        listing = views.changes_text(result.changes) or "Nothing to restore."
        return Answer(data, f"{listing}\nThis was a dry run: nothing was changed.", warnings, error=error)
    steps = "\n".join(printable(f"{entry.change} ({entry.status})") for entry in entries)
    said = f"Restored {counted(result.restored, 'value')}. A daemon steers again with its next healthy cycle."
    return Answer(data, views.blocks(steps, said), warnings, error=error)
