"""`fairsteer store`: what the store holds, and backing it up, restoring, upgrading and pruning it."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import configured
from fairsteer.cli.output import as_json
from fairsteer.cli.signals import interrupt_on_sigterm
from fairsteer.errors import InputError
from fairsteer.model.text import counted, listed, printable
from fairsteer.model.times import iso, show_moment

if TYPE_CHECKING:
    from fairsteer.store.backup import Copied
    from fairsteer.store.upkeep import AsFound

app = typer.Typer(no_args_is_help=True, help="Inspect, back up, restore, upgrade and prune the store.")

_AFTER_RESTORE = """\
Writing is paused on {clusters}, since the scheduler may hold values that fairsteer set after the backup.
  1. `fairsteer release --force --dry-run` shows the originals, and without --dry-run puts them back.
     If no daemon has written since the backup, as in a move, leave this out.
  2. `fairsteer plan` shows the present values that it would change. fairsteer takes each for the site's
     own unless it has its original. Put back by hand any that fairsteer first set after the backup.
  3. `fairsteer resume` starts writing again."""


def _url(config: Path | None, store: str | None) -> str:
    """Nothing else in the configuration is read, so that no fault there can stop a backup."""
    from fairsteer.settings.config import DEFAULT_CONFIG, DEFAULT_STORE, config_path

    if store:
        return store
    if config_path(config) == DEFAULT_CONFIG and not config and not DEFAULT_CONFIG.exists():
        return DEFAULT_STORE
    return configured(config, essentials=()).store


def _as_found(config: Path | None, store: str | None) -> "closing[AsFound]":
    from fairsteer.store.upkeep import AsFound

    return closing(AsFound.open(_url(config, store)))


def _file(help: str) -> Any:
    return typer.Argument(metavar="FILE", help=help, show_default=False)


def _size(count: int | None) -> str:
    if count is None:
        return "unknown"
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.0f} KiB"


@app.command()
def info(config: o.ConfigFile = None, store: o.StoreUrl = None, format: o.As = o.Format.TEXT) -> None:
    """Show the store's format, and the rows and size of each table. Changes nothing."""
    from fairsteer.reports.tables import text_table
    from fairsteer.store import schema
    from fairsteer.store.sizes import table_sizes

    with _as_found(config, store) as database:
        found, newest, sizes = database.format(), schema.versions()[-1], table_sizes(database)
    if format is o.Format.JSON:
        head = {"store": database.name, "format": found, "newest_format": newest}
        print(as_json(head | {"tables": [size._asdict() for size in sizes]}))
        return
    state = "up to date" if found == newest else f"`fairsteer store upgrade` brings it to {newest}"
    total = ("Total", sum(size.rows for size in sizes), sum(size.bytes or 0 for size in sizes) or None)
    cells = [(name, f"{rows:,}", _size(size)) for name, rows, size in [*sizes, total]]
    print(f"Store   {printable(database.name)}\nFormat  {found}; {state}\n")
    print(text_table(["Table", "Rows", "Size"], cells))


@app.command()
def backup(
    file: Annotated[Path, _file("Where to write it, such as fairsteer.backup.gz.")],
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Copy the store, as it is at one moment, to one file. The daemon can keep running."""
    from fairsteer.store.backup import back_up

    if str(file) == "-":
        raise InputError("a backup cannot go to standard output; name a file")
    interrupt_on_sigterm()
    with _as_found(config, store) as database:
        copied = back_up(database, file, int(time.time()))
    size, rows = file.stat().st_size, counted(sum(copied.rows.values()), "row")
    said = f"Backed up {rows} of {database.name} to {file} ({_size(size)})."
    print(
        as_json(_copied_json(copied, file) | {"bytes": size}) if format is o.Format.JSON else printable(said)
    )


def _copied_json(copied: "Copied", file: Path) -> dict[str, Any]:
    header = copied.header
    return {
        "file": str(file),
        "made_at": iso(header.made_at),
        "format": header.store_format,
        "rows": copied.rows,
    }


@app.command()
def restore(
    file: Annotated[Path, _file("A file that `store backup` made.")],
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check that the file is whole.")] = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Load a backup into an empty store of either kind, with writing paused."""
    from fairsteer.service.connect import who
    from fairsteer.store import backup as backups
    from fairsteer.store.jobs import cluster_names
    from fairsteer.store.upkeep import AsFound

    if str(file) == "-":
        raise InputError("a backup is read twice, so it cannot come from standard input; name its file")
    interrupt_on_sigterm()
    header = backups.check(file)
    made = f"the backup of {show_moment(header.made_at)} UTC"
    if dry_run:
        said = f"{file} is whole. It is {made}, of {header.store} in format {header.store_format}."
        data = {"file": str(file), "made_at": iso(header.made_at), "format": header.store_format}
        print(as_json(data) if format is o.Format.JSON else printable(said))
        return
    with AsFound.to_fill(_url(config, store)) as database:
        copied = backups.restore(database, file, header, who(), int(time.time()))
        clusters = [name for name in cluster_names(database) if name]
    if format is o.Format.JSON:
        print(as_json(_copied_json(copied, file) | {"store": database.name, "paused": clusters}))
        return
    print(printable(f"Restored {counted(sum(copied.rows.values()), 'row')} of {made} to {database.name}."))
    if clusters:
        print("\n" + _AFTER_RESTORE.format(clusters=printable(listed(clusters))))


@app.command()
def upgrade(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    dry_run: o.DryRun = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Bring the store to this version's format, whole or not at all. Back it up first."""
    from fairsteer.store import schema

    with _as_found(config, store) as database:
        found, newest = database.format(), schema.versions()[-1]
        if found != newest and not dry_run:
            with database.migrating() as connection:
                schema.migrate(connection)
    if format is o.Format.JSON:
        done = found != newest and not dry_run
        print(as_json({"store": database.name, "from": found, "to": newest, "upgraded": done}))
    elif found == newest:
        print(printable(f"{database.name} is up to date, in format {newest}."))
    else:
        verb = "would be" if dry_run else "has been"
        print(printable(f"{database.name} {verb} upgraded from format {found} to {newest}."))


@app.command()
def prune(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    dry_run: o.DryRun = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Drop the history that is past its age under `retention`. The daemon does this daily."""
    from fairsteer.reports.tables import text_table
    from fairsteer.service.retention import Pruner, carry_out
    from fairsteer.store.database import Database

    settings = configured(config, store)
    with closing(Database.open(settings.store)) as database:
        cuts = Pruner(settings, database, int(time.time())).cuts()
        done = [(cut, cut.surplus.count() if dry_run else carry_out(cut)) for cut in cuts]
    if format is o.Format.JSON:
        rows = [
            {"what": cut.what, "cluster": cut.cluster or None, "count": count}
            | {"before": iso(cut.limit.before), "held_back_by": cut.limit.why or None}
            for cut, count in done
        ]
        print(as_json({"dry_run": dry_run, "pruned": rows}))
    elif done:
        cells = [(c.what, c.cluster, show_moment(c.limit.before), f"{n:,}", c.limit.why) for c, n in done]
        dropped = "Would drop" if dry_run else "Dropped"
        print(text_table(["What", "Cluster", "Before (UTC)", dropped, "Kept longer for"], cells, "<<<><"))
    else:
        print("`retention` keeps everything forever.")
