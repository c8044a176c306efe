"""`pause`, `resume`, `rollback` and `release`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, warn
from fairsteer.cli.steering import configured
from fairsteer.errors import FairsteerError, InputError
from fairsteer.model.plan import caps_in_force
from fairsteer.model.text import counted

if TYPE_CHECKING:
    from fairsteer.actuation.restore import Restored
    from fairsteer.actuation.writer import Writer

app = typer.Typer()


@app.command()
def pause(
    reason: Annotated[str, typer.Option(help="For `status` and the journal.")] = "on request",
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Stop writing to the scheduler. What is set stays set, and the daemon goes on measuring."""
    from fairsteer.actuation import restore

    writer = _writer(config, store)
    restore.pause(writer, reason)
    warn(caps_in_force(writer.store.journal.holdings().values()))
    said = "Paused. What is set stays set: `fairsteer release` restores it, and `fairsteer resume` goes on."
    print(as_json({"paused": True}) if format is o.Format.JSON else said)


@app.command()
def resume(
    retake: Annotated[
        bool, typer.Option("--retake", help="Also steer values that were changed by hand.")
    ] = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Start writing again after a pause, a rollback or a release."""
    from fairsteer.actuation import restore
    from fairsteer.service.connect import open_writer

    settings = configured(config, store)
    retaken = [str(knob) for knob in restore.resume(open_writer(settings), retake)]
    if format is o.Format.JSON:
        print(as_json({"paused": False, "retaken": retaken}))
        return
    print("Resumed." if settings.mode == "enforce" else "Resumed. In shadow mode nothing is written.")
    for knob in retaken:
        print(f"{knob} is steered again; its present value is the one that `release` will restore.")


@app.command()
def rollback(
    change: Annotated[
        int | None,
        typer.Argument(parser=o.number, metavar="CHANGE", help="A change's number, from `history`."),
    ] = None,
    cycle: o.CycleNumber = None,
    dry_run: o.DryRun = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Undo the last cycle, or the change named, and pause."""
    from fairsteer.actuation import restore

    if change and cycle:
        raise InputError(f"both change {change} and --cycle {cycle} are named; name one")
    writer = _writer(config, store)
    result = restore.rollback(writer, change, cycle, dry_run=dry_run)
    warn([] if dry_run else caps_in_force(writer.store.journal.holdings().values()))
    _show(result, dry_run, format)
    if result.left and not result.changes:
        raise typer.Exit(1)


@app.command()
def release(
    force: Annotated[
        bool, typer.Option("--force", help="Also restore values that were changed by hand.")
    ] = False,
    dry_run: o.DryRun = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Restore every value that fairsteer has touched, and pause."""
    from fairsteer.actuation import restore

    writer = _writer(config, store)
    store_name, journal = writer.store.database.name, writer.store.journal
    if not journal.entries(1, action=restore.STEER):
        warn([f"{store_name} has never recorded a write to {journal.cluster}; is it the right store?"])
    _show(restore.release(writer, force=force, dry_run=dry_run), dry_run, format)


def _writer(config: Path | None, store: str | None) -> "Writer":
    from fairsteer.service.connect import open_writer

    return open_writer(configured(config, store, essentials=True))


def _show(result: "Restored", dry_run: bool, format: o.Format) -> None:
    from fairsteer.actuation.writer import DONE
    from fairsteer.cli import views

    warn(f"left alone: {what}" for what in result.left)
    entries, restored = result.written.entries, len(result.written.having(*DONE))
    if format is o.Format.JSON:
        changes = [*map(views.change_json, result.changes)] if dry_run else [*map(views.entry_json, entries)]
        print(as_json({"dry_run": dry_run, "restored": restored, "changes": changes, "left": result.left}))
    elif dry_run:
        print(views.changes_text(result.changes) or "Nothing to restore.")
        print("This was a dry run: nothing was changed.")
    else:
        if entries:
            print(views.entries_text(entries), end="\n\n")
        print(f"Restored {counted(restored, 'value')}. Writing is paused until `fairsteer resume`.")
    if not dry_run and not result.complete:
        why = result.written.stopped or next((entry.detail for entry in entries if entry.detail), "")
        raise FairsteerError(f"not every value was restored ({why}); run the command again")
