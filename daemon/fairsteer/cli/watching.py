"""`status` and `history`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, for_each
from fairsteer.errors import InputError
from fairsteer.model.text import counted, listed
from fairsteer.model.times import iso, show_duration, show_moment, to_epoch

if TYPE_CHECKING:
    from fairsteer.model.cycles import Cycle
    from fairsteer.settings.config import Config
    from fairsteer.store.store import Store

app = typer.Typer()
_MISSED_CYCLES = 3


def named_stores(
    config: Path | None, store: str | None, cluster: str | None
) -> tuple[dict[str, "Store"], "Config | None"]:
    """The clusters that are meant: the one named, or else those configured, or else those in the store."""
    from fairsteer.service.sources import Sources
    from fairsteer.store.jobs import cluster_names
    from fairsteer.store.store import Store

    sources = Sources((), config, store)
    database, settings = sources.database(), sources.configured
    stored = cluster_names(database)
    names = settings.cluster_names if settings else stored
    if cluster is not None:
        known = list(dict.fromkeys(filter(None, [*names, *stored])))
        if cluster.lower() not in known and not Store(database, cluster.lower()).cycles.last():
            raise InputError(f"--cluster {cluster!r} is not known; there are: {listed(known, 20) or 'none'}")
        names = [cluster.lower()]
    elif not settings:
        # A cluster that was only imported has no daemon to ask after.
        names = [name for name in names if Store(database, name).cycles.last()] or names
    if not names:
        raise InputError("name a cluster with --cluster or --config; the store holds: none")
    return {name: Store(database, name) for name in names}, settings


@app.command()
def status(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show health, shares and what is set. Exits with 1 if a last cycle went wrong or is overdue."""
    places, settings = named_stores(config, store, cluster)

    def work(name: str) -> Answer:
        view = settings.on(name) if settings and name in settings.cluster_names else None
        patience = _MISSED_CYCLES * view.cycle + view.cluster.slurm.timeout if view else None
        return _status(places[name], patience)

    for_each(list(places), work, format)


def _problem(last: "Cycle | None", now: int, patience: int | None) -> str:
    if last is None:
        return "no cycle has run yet"
    if patience and now - last.at > patience:
        return f"no cycle has run for {show_duration(now - last.at)}; is the daemon running?"
    return "" if last.healthy else "the last cycle could not do its work"


def _status(place: "Store", patience: int | None) -> Answer:
    from fairsteer.cli import views
    from fairsteer.service.connect import still_set

    now, last, measured = int(time.time()), place.cycles.last(), place.cycles.last(measured=True)
    marks, holdings = place.jobs.marks(), list(place.journal.holdings().values())
    positions, findings = place.cycles.positions(measured), measured.findings if measured else ()
    problem, held = _problem(last, now, patience), still_set(holdings)
    cycle = last and {"id": last.id, "at": iso(last.at), "outcome": last.outcome, "verdict": last.verdict}
    data = {
        "cluster": place.cluster,
        "healthy": not problem,
        "problem": problem or None,
        "mode": last.mode if last else None,
        "paused": marks.paused is not None,
        "pause_reason": marks.paused,
        "policy": measured.digest if measured else None,
        "last_cycle": cycle,
        "accounting_to": iso(marks.polled_to) if marks.polled_to else None,
        "mae": measured.mae if measured else None,
        "attainable_mae": measured.attainable_mae if measured else None,
        "domains": [views.position_json(position) for position in positions],
        "held": [h.knob._asdict() | {"original": h.original, "value": h.written} for h in held],
        "changed_by_hand": [holding.knob._asdict() for holding in holdings if holding.yielded],
        "findings": [views.finding_json(finding) for finding in findings],
    }
    lines = {"Cluster": place.cluster, "Health": problem or "good"}
    if last:
        lines["Mode"] = last.mode
        lines["Last cycle"] = f"{last.id}, {show_duration(max(now - last.at, 0))} ago: {last.verdict}"
    if marks.paused:
        lines["Paused"] = f"{marks.paused}; `fairsteer resume` ends that"
    if measured and measured.period_start and measured.period_end:
        period = f"{show_moment(measured.period_start)} to {show_moment(measured.period_end)} UTC"
        lines["Policy"] = f"{measured.digest}, for {period}"
    if marks.polled_to:
        lines["Accounting"] = f"read up to {show_moment(marks.polled_to)} UTC"
    lines["Set"] = f"{counted(len(held), 'value')}; `fairsteer release` restores them" if held else "nothing"
    head = "\n".join(views.paragraph(f"{key:<11} {value}", " " * 12) for key, value in lines.items())
    shares = views.positions_text(positions) if positions else ""
    return Answer(data, views.blocks(head, shares, views.findings_text(findings)), ok=not problem)


@app.command()
def history(
    limit: Annotated[
        int | None, typer.Option(parser=o.number, metavar="N", help="Only each cluster's newest so many.")
    ] = None,
    since: o.From = None,
    cycle: o.CycleNumber = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain's.")] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """List every change made, oldest first. Times are UTC."""
    from fairsteer.cli import views

    places, _ = named_stores(config, store, cluster)
    start = to_epoch(since, o.UTC_ZONE) if since else 0
    if domain and not any(place.journal.entries(1, domain=domain) for place in places.values()):
        cycles = [place.cycles for place in places.values()]
        known = {p.domain: None for each in cycles for p in each.positions(each.last(measured=True))}
        if domain not in known:
            raise InputError(
                f"--domain {domain!r} is no domain; the domains are {listed(known, 20) or 'not known yet'}"
            )

    def work(name: str) -> Answer:
        entries = places[name].journal.entries(limit, start, cycle_id=cycle, domain=domain)
        text = views.entries_text(entries) or "The journal has no such entries."
        return Answer({"changes": [views.entry_json(entry) for entry in entries]}, text)

    for_each(list(places), work, format)
