"""`reconcile`."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import Answer, for_each, meant
from fairsteer.errors import InputError
from fairsteer.model.jobs import Resource
from fairsteer.model.text import counted, hours_of, listed
from fairsteer.model.times import HOUR, iso, show_moment

if TYPE_CHECKING:
    from fairsteer.schedulers.slurm.sreport_text import Printout
    from fairsteer.service.reconciling import Reconciliation
    from fairsteer.service.sources import Sources
    from fairsteer.settings.slurm import Slurm

app = typer.Typer()


def _percentage(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,2}(?:\.[0-9]{1,9})?) ?%|0", text.strip())
    if found is None:
        raise typer.BadParameter(f"cannot use {text!r}: write a percentage below 100%, such as 0.5%")
    return float(found[1] or 0) / 100


@app.command()
def reconcile(
    files: o.Files = None,
    sreport: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its saved output. By default, sreport is run.")
    ] = None,
    start: o.From = None,
    end: o.To = None,
    tolerance: Annotated[
        float, typer.Option(parser=_percentage, metavar="PERCENT", help="How far an account may differ.")
    ] = "0.1%",  # type: ignore[assignment]  # A default goes through the parser.
    timezone: o.Zone = None,
    resource: Annotated[Resource, typer.Option(case_sensitive=False, help="What to count.")] = "gpu",
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.OnlyCluster = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Compare each account's hours with sreport's. Exits with 1 if any differ."""
    from fairsteer.schedulers.slurm.sreport import read_sreport
    from fairsteer.service.sources import Sources, time_range

    zone = timezone or o.UTC_ZONE
    first, last = time_range(start, end, zone)
    if str(sreport) == "-" and Path("-") in (files or ()):
        raise InputError("standard input can hold the records or sreport's output, not both; name a file")
    sources = Sources(files or (), config, store, zone=zone).reading(columns, delimiter, strict)
    saved = read_sreport(sreport, resource, zone) if sreport else None
    names = _clusters(sources, cluster, saved)
    request = _Request(sources, resource, first, last, tolerance, saved)
    for_each(names, request.answer, format)


def _clusters(sources: "Sources", given: str | None, saved: "Printout | None") -> list[str]:
    """An empty name stands for whatever the records hold."""
    from fairsteer.schedulers.connect import find_local

    if given == "":
        raise InputError("--cluster '' names no cluster; give a name, or leave the option out")
    if saved and any(saved.clusters):
        if given and given.lower() not in saved.clusters:
            raise InputError(f"{saved.source} has no cluster {given!r}; it has {listed(saved.clusters, 20)}")
        if not given and len(saved.clusters) > 1:
            raise InputError(f"{saved.source} has clusters {listed(saved.clusters, 20)}; add --cluster NAME")
        return [given.lower()] if given else saved.clusters
    if saved and given:
        return [given.lower()]
    if config := sources.configured:
        return [config.cluster_name] if not given and (saved or sources.files) else meant(config, given)
    return [""] if saved else [find_local("slurm", given)[0].lower()]


@dataclass(frozen=True)
class _Request:
    sources: "Sources"
    resource: Resource
    first: int | None
    last: int | None
    tolerance: float
    saved: "Printout | None"

    def answer(self, cluster: str) -> Answer:
        from fairsteer.importers.notes import Notes
        from fairsteer.schedulers.slurm.sreport import charges, is_whole, run_sreport
        from fairsteer.service.reconciling import Reconciler

        sources = replace(self.sources, cluster_name=cluster or None, notes=Notes(self.sources.notes.strict))
        reconciler = Reconciler(sources, self.resource, int(time.time()))
        if (printout := self.saved) is None:
            span = reconciler.choose_range(self.first, self.last)
            printout = run_sreport(self._slurm(cluster), cluster, self.resource, span, sources.zone)
        warnings = self._about_range(printout)
        whole = is_whole(printout, cluster)
        if not printout.lines:
            warnings.append("sreport lists no use; check the cluster's name, and that slurmdbd sums usage")
        elif not whole:
            then = "only those are compared" if self.saved else "`PrivateData` may hide the rest"
            warnings.append(f"sreport lists only some accounts or users, without root; {then}")
        theirs = charges(printout, cluster)
        result = reconciler.compare(theirs, printout.span, self.tolerance, all_ours=whole or not self.saved)
        return self._shown(cluster, result, [*sources.notes.warnings, *result.warnings, *warnings])

    def _slurm(self, cluster: str) -> "Slurm":
        from fairsteer.settings.slurm import Slurm

        config = self.sources.configured
        if config and config.on(cluster).cluster.scheduler != "slurm":
            raise InputError(f"cluster {cluster} does not run Slurm, so it has no sreport to compare with")
        return config.on(cluster).cluster.slurm if config else Slurm()

    def _about_range(self, printout: "Printout") -> list[str]:
        span, zone = printout.span, self.sources.zone
        if self.first in (None, span.start) and self.last in (None, span.end):
            return []
        covered = f"{show_moment(span.start, zone)} to {show_moment(span.end, zone)} {zone.key}"
        if self.saved:
            raise InputError(f"{printout.source} covers {covered}; leave out --from and --to")
        return [f"sreport counts whole hours and stops near the present, so the range is {covered}"]

    def _shown(self, cluster: str, result: "Reconciliation", warnings: list[str]) -> Answer:
        zone, span = self.sources.zone, result.span
        differing = sum(not row.agrees for row in result.rows)
        rows = [
            {"name": row.name, **_hours(row.ours, row.sreport), "agrees": row.agrees}
            | {"causes": [{"kind": cause.kind, "message": cause.message} for cause in row.causes]}
            for row in result.rows
        ]
        data = {
            "cluster": cluster or None,
            "resource": self.resource,
            "from": iso(span.start, zone),
            "to": iso(span.end, zone),
            "timezone": zone.key,
            "tolerance": self.tolerance,
            "agrees": not differing,
            **_hours(sum(row.ours for row in result.rows), sum(row.sreport for row in result.rows)),
            "rows": rows,
            "warnings": warnings,
        }
        where = f" on {cluster}" if cluster else ""
        when = f"{show_moment(span.start, zone)} to {show_moment(span.end, zone)} {zone.key}"
        margin = f"{100 * self.tolerance:g}% and sreport's rounding"
        accounts = counted(len(rows), "account")
        verdict = (
            f"Beyond {margin}: {differing:,} of {accounts}." if differing else f"All agree, within {margin}."
        )
        text = _text(f"{hours_of(self.resource)}{where}, {when}", result, verdict)
        return Answer(data, text, warnings, ok=not differing)


def _hours(ours: float, sreport: float) -> dict[str, float]:
    seconds = {"hours": ours, "sreport_hours": sreport, "difference": ours - sreport}
    return {key: round(value / HOUR, 9) for key, value in seconds.items()}


def _text(title: str, result: "Reconciliation", verdict: str) -> str:
    from fairsteer.cli import views
    from fairsteer.reports.tables import text_table

    ours, theirs = sum(row.ours for row in result.rows), sum(row.sreport for row in result.rows)
    places = 2 if max(ours, theirs) >= 100 * HOUR else 4

    def figures(mine: float, other: float) -> list[str]:
        shown = [f"{value / HOUR:,.{places}f}" for value in (mine, other)]
        return [*shown, f"{(mine - other) / HOUR:+z,.{places}f}"]

    cells = [
        [row.name or "(none)", *figures(row.ours, row.sreport), "" if row.agrees else "differs"]
        for row in result.rows
    ]
    header = ["Account", "fairsteer", "sreport", "Difference", ""]
    table = text_table(header, [*cells, ["Total", *figures(ours, theirs), ""]], "<>>><")
    notes = [
        f"{row.name or '(none)'}: "
        + ("; or ".join(cause.message for cause in row.causes) or "the records show no cause")
        for row in result.rows
        if not row.agrees
    ]
    why = "\n".join(views.paragraph(note, "  ") for note in notes)
    return views.blocks(views.paragraph(title), table, why and f"Likely causes\n{why}", verdict)
