"""`status`, `history` and `explain`."""

import time
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json
from fairsteer.errors import InputError
from fairsteer.model.text import counted, listed
from fairsteer.model.times import iso, show_duration, show_moment, to_epoch

app = typer.Typer()
_MISSED_CYCLES = 3


@app.command()
def status(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show health, shares and what is set. Exits with 1 if the last cycle went wrong or is overdue."""
    from fairsteer.cli import views
    from fairsteer.service.sources import Sources

    sources = Sources((), config, store, cluster_name=cluster)
    place, now = sources.one_store(), int(time.time())
    last, measured = place.cycles.last(), place.cycles.last(measured=True)
    marks, holdings = place.jobs.marks(), list(place.journal.holdings().values())
    positions, findings = place.cycles.positions(measured), measured.findings if measured else ()
    settings = sources.config if config or not store else None
    patience = _MISSED_CYCLES * settings.cycle + settings.cluster.slurm.timeout if settings else None
    if last is None:
        problem = "no cycle has run yet"
    elif patience and now - last.at > patience:
        problem = f"no cycle has run for {show_duration(now - last.at)}; is the daemon running?"
    else:
        problem = "" if last.healthy else "the last cycle could not do its work"
    held = [holding for holding in holdings if not holding.yielded and holding.written != holding.original]
    if format is o.Format.JSON:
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
        print(as_json(data))
    else:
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
        lines["Set"] = (
            f"{counted(len(held), 'value')}; `fairsteer release` restores them" if held else "nothing"
        )
        parts = ["\n".join(views.paragraph(f"{key:<11} {value}", " " * 12) for key, value in lines.items())]
        parts += [views.positions_text(positions)] if positions else []
        print("\n\n".join([*parts, *([views.findings_text(findings)] if findings else [])]))
    if problem:
        raise typer.Exit(1)


@app.command()
def history(
    limit: Annotated[
        int | None, typer.Option(parser=o.number, metavar="N", help="Only the newest so many.")
    ] = None,
    since: o.From = None,
    cycle: o.CycleNumber = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain's.")] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """List every change made, oldest first. Times are UTC."""
    from fairsteer.cli import views
    from fairsteer.service.sources import Sources

    place = Sources((), config, store, cluster_name=cluster).one_store()
    journal = place.journal
    start = to_epoch(since, o.UTC_ZONE) if since else 0
    entries = journal.entries(limit, start, cycle_id=cycle, domain=domain)
    if domain and not entries and not journal.entries(1, domain=domain):
        known = [position.domain for position in place.cycles.positions(place.cycles.last(measured=True))]
        if domain not in known:
            raise InputError(
                f"--domain {domain!r} is no domain; the domains are {listed(known, 20) or 'not known yet'}"
            )
    if format is o.Format.JSON:
        print(as_json({"changes": [views.entry_json(entry) for entry in entries]}))
    else:
        print(views.entries_text(entries) if entries else "The journal has no such entries.")


@app.command()
def explain(
    subject: Annotated[
        str, typer.Argument(metavar="DOMAIN-OR-JOB", help="A domain, one of its accounts, or a job's id.")
    ],
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    cluster: o.ClusterName = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Say why a domain stands where it does, or why a job waits."""
    from fairsteer.cli import views
    from fairsteer.cli.steering import configured
    from fairsteer.service.connect import open_scheduler
    from fairsteer.service.explain import Explainer
    from fairsteer.service.sources import Sources

    explainer = Explainer(Sources((), config, store, cluster_name=cluster).one_store())
    if domain := explainer.find_domain(subject):
        result = explainer.domain(domain)
    elif subject[:1].isdigit():
        result = explainer.job(subject, open_scheduler(configured(config)).snapshot())
    else:
        raise InputError(
            f"{subject!r} is no domain and no job id; the domains are {listed(explainer.domains, 20)}"
        )
    if format is o.Format.JSON:
        position = views.position_json(result.position) if result.position else None
        print(as_json({"subject": result.subject, "explanation": result.sentences, "domain": position}))
    else:
        print("\n".join(views.paragraph(sentence, "  ") for sentence in result.sentences))
