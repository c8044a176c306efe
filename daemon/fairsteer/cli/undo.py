"""`pause`, `resume`, `rollback` and `release`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each, meant, show
from fairsteer.cli.output import warn
from fairsteer.errors import InputError
from fairsteer.model.plan import caps_in_force
from fairsteer.model.text import counted, listed

if TYPE_CHECKING:
    from fairsteer.actuation.restore import Restored
    from fairsteer.actuation.writer import Writer
    from fairsteer.settings.config import Config

app = typer.Typer()


@dataclass(frozen=True)
class _Site:
    """The least of a configuration, so that a fault in one cluster's settings stops no other's rescue."""

    path: Path | None
    store: str | None

    def outline(self) -> "Config":
        from fairsteer.service.connect import check_store

        config = configured(self.path, self.store, essentials=[])
        check_store(config)
        return config

    def writer(self, name: str) -> "Writer":
        from fairsteer.service.connect import open_writer

        return open_writer(configured(self.path, self.store, essentials=[name]).on(name))


@app.command()
def pause(
    reason: Annotated[str, typer.Option(help="For `status` and the journal.")] = "on request",
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Stop writing to the scheduler. What is set stays set, and the daemon goes on measuring."""
    from fairsteer.actuation import restore

    site = _Site(config, store)
    said = "Paused. What is set stays set: `fairsteer release` restores it, and `fairsteer resume` goes on."

    def work(name: str) -> Answer:
        writer = site.writer(name)
        restore.pause(writer, reason)
        return Answer({"paused": True}, said, _caps(writer))

    for_each(meant(site.outline(), cluster), work, format, urgent=True)


@app.command()
def resume(
    retake: Annotated[
        bool, typer.Option("--retake", help="Also steer values that were changed by hand.")
    ] = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Start writing again after a pause, a rollback or a release."""
    from fairsteer.actuation import restore
    from fairsteer.service.connect import check_store, open_writer

    settings = configured(config, store)
    check_store(settings)

    def work(name: str) -> Answer:
        view = settings.on(name)
        retaken = [str(knob) for knob in restore.resume(open_writer(view), retake)]
        lines = ["Resumed." if view.mode == "enforce" else "Resumed. In shadow mode nothing is written."]
        lines += [
            f"{knob} is steered again; its present value is the one that `release` will restore."
            for knob in retaken
        ]
        return Answer({"paused": False, "retaken": retaken}, "\n".join(lines))

    for_each(meant(settings, cluster), work, format, urgent=True)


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
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Undo a cluster's last cycle, or the change named, and pause that cluster."""
    from fairsteer.actuation import restore

    if change and cycle:
        raise InputError(f"both change {change} and --cycle {cycle} are named; name one")
    site = _Site(config, store)
    outline = site.outline()
    names = meant(outline, cluster)
    name = names[0] if len(names) == 1 else _where_made(outline, change, cycle)
    writer = site.writer(name)
    result = restore.rollback(writer, change, cycle, dry_run=dry_run)
    answer = _answer(result, dry_run, [] if dry_run else _caps(writer))
    if len(outline.clusters) > 1:
        text = f"On cluster {name} alone:\n{answer.text}"
        answer = replace(answer, data={"cluster": name} | answer.data, text=text)
    show(replace(answer, ok=bool(result.changes) or not result.left), format)


def _where_made(config: "Config", change: int | None, cycle: int | None) -> str:
    from fairsteer.actuation.restore import STEER
    from fairsteer.service.connect import open_store

    which = {"id": change, "cycle_id": cycle, "action": None if change or cycle else STEER}
    journals = {name: open_store(config.on(name)).journal for name in config.cluster_names}
    found = [name for name, journal in journals.items() if journal.entries(1, 0, **which)]
    if len(found) > 1:
        raise InputError(f"changes were made on {listed(found, 20)}; add --cluster NAME")
    if not found:
        what = f"change {change}" if change else f"a change in cycle {cycle}" if cycle else "a change to undo"
        raise InputError(f"no cluster has {what}; `fairsteer history` lists what was done")
    return found[0]


@app.command()
def release(
    force: Annotated[
        bool, typer.Option("--force", help="Also restore values that were changed by hand.")
    ] = False,
    dry_run: o.DryRun = False,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Restore every value that fairsteer has touched, and pause."""
    from fairsteer.actuation import restore
    from fairsteer.service.connect import held_elsewhere
    from fairsteer.store.store import Store

    site = _Site(config, store)
    outline = site.outline()

    def work(name: str) -> Answer:
        writer = site.writer(name)
        journals = (Store(writer.store.database, other).journal for other in outline.cluster_names)
        wrote = any(journal.entries(1, action=restore.STEER) for journal in journals)
        doubt = f"{writer.store.database.name} has never recorded a write to {name}; is it the right store?"
        result = restore.release(writer, force=force, dry_run=dry_run)
        return _answer(result, dry_run, [] if wrote else [doubt])

    if cluster is None:
        warn(held_elsewhere(outline))
    for_each(meant(outline, cluster), work, format, urgent=True)


def _caps(writer: "Writer") -> list[str]:
    return list(caps_in_force(writer.store.journal.presumed()))


def _answer(result: "Restored", dry_run: bool, warnings: list[str]) -> Answer:
    from fairsteer.actuation.writer import DONE
    from fairsteer.cli import views

    entries, restored = result.written.entries, len(result.written.having(*DONE))
    changes = [*map(views.change_json, result.changes)] if dry_run else [*map(views.entry_json, entries)]
    data = {"dry_run": dry_run, "restored": restored, "changes": changes, "left": result.left}
    data["dropped_notices"] = result.dropped
    verb = "Would drop" if dry_run else "Dropped"
    dropped = f"{verb} the notice to job {listed(result.dropped, 20)}." if result.dropped else ""
    warnings = [*warnings, *(f"left alone: {what}" for what in result.left)]
    if dry_run:
        listing = views.blocks(views.changes_text(result.changes), dropped) or "Nothing to restore."
        return Answer(data, f"{listing}\nThis was a dry run: nothing was changed.", warnings)
    said = f"Restored {counted(restored, 'value')}. Writing is paused until `fairsteer resume`."
    why = result.written.stopped or next((entry.detail for entry in entries if entry.detail), "")
    error = "" if result.complete else f"not every value was restored ({why}); run the command again"
    return Answer(data, views.blocks(views.entries_text(entries), dropped, said), warnings, error=error)
