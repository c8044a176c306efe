"""`status` and `history`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, configured, for_each
from fairsteer.cli.output import warn
from fairsteer.errors import InputError, StoreDown
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration, show_moment, to_epoch

if TYPE_CHECKING:
    from fairsteer.service.health import Health
    from fairsteer.settings.config import Config
    from fairsteer.store.store import Store

app = typer.Typer()


def named_stores(
    config: Path | None, store: str | None, cluster: str | None
) -> tuple[dict[str, "Store"], "Config | None"]:
    from fairsteer.service.health import watched
    from fairsteer.service.sources import Sources

    sources = Sources((), config, store)
    return watched(sources.database(), sources.configured, cluster), sources.configured


@app.command()
def status(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.OnlyCluster = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show health, shares and what is set. Exits with 1 if a last cycle went wrong or is overdue."""
    from fairsteer.service.health import health_of
    from fairsteer.service.standing import Standing

    try:
        places, settings = named_stores(config, store, cluster)
    except StoreDown:
        _tell_from_copies(config, store)
        raise

    def work(name: str) -> Answer:
        now = int(time.time())
        approval = Standing.of(settings, places[name].database).summary(now) if settings else ("", None)
        return _status(health_of(places[name], settings, now), *approval)

    for_each(list(places), work, format)


def _tell_from_copies(config: Path | None, store: str | None) -> None:
    from fairsteer.service.state_checks import known_here

    with suppress(InputError):
        outline = configured(config, store, essentials=[])
        warn(filter(None, (known_here(outline.on(name)) for name in outline.cluster_names)))


def _status(health: "Health", approval: str, approval_json: object) -> Answer:
    from fairsteer.cli import views
    from fairsteer.service.advising.standing import advice_line
    from fairsteer.service.health import health_json

    now, last, measured, marks, held = health.now, health.last, health.measured, health.marks, health.held
    lines = {"Cluster": health.cluster, "Health": health.problem or "good"}
    lines["Leader"] = health.leader or "none; `fairsteer run` starts a daemon"
    if health.standbys:
        lines["Standby"] = ", ".join(health.standbys)
    if last:
        lines["Mode"] = last.mode
        lines["Last cycle"] = f"{last.id}, {show_duration(max(now - last.at, 0))} ago: {last.verdict}"
    if marks.paused:
        lines["Paused"] = f"{marks.paused}; `fairsteer resume` ends that"
    if measured and measured.period_start and measured.period_end:
        period = f"{show_moment(measured.period_start)} to {show_moment(measured.period_end)} UTC"
        lines["Policy"] = f"{measured.digest}, for {period}"
    if approval:
        lines["Approval"] = approval
    if marks.polled_to:
        lines["Accounting"] = f"read up to {show_moment(marks.polled_to)} UTC"
    lines["Set"] = f"{counted(len(held), 'value')}; `fairsteer release` restores them" if held else "nothing"
    if health.caps_left:
        lines["Warning"] = health.caps_left[0]
    rows = [*lines.items(), *(("Adviser", advice_line(advice, now)) for advice in health.advice)]
    head = "\n".join(views.paragraph(f"{key:<11} {value}", " " * 12) for key, value in rows)
    shares = views.positions_text(health.positions) if health.positions else ""
    text = views.blocks(head, shares, views.findings_text(health.findings))
    return Answer(health_json(health) | {"approval": approval_json}, text, ok=not health.problem)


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
    from fairsteer.service.health import check_domain

    places, _ = named_stores(config, store, cluster)
    start = to_epoch(since, o.UTC_ZONE) if since else 0
    if domain:
        check_domain(list(places.values()), domain, "--domain")

    def work(name: str) -> Answer:
        entries = places[name].journal.entries(limit, start, cycle_id=cycle, domain=domain)
        text = views.entries_text(entries) or "The journal has no such entries."
        return Answer({"changes": [views.entry_json(entry) for entry in entries]}, text)

    for_each(list(places), work, format)
