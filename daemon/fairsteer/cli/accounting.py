"""`import`, `rejected` and `usage`."""

import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, check_output, deliver, warn
from fairsteer.model.text import printable
from fairsteer.model.times import Span, iso, show_moment

if TYPE_CHECKING:
    from fairsteer.service.sources import Sources

app = typer.Typer()


class By(StrEnum):
    ACCOUNT = "account"
    DOMAIN = "domain"
    USER = "user"


@app.command("import")
def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="Accounting files or folders; - is standard input.")
    ],
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    policy: Annotated[
        Path | None, typer.Option("--policy", help="List the accounts that this policy gives no domain.")
    ] = None,
    cluster: o.ClusterName = None,
    timezone: o.Zone = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also import jobs that seem to be stored under other keys.")
    ] = False,
    format: o.As = o.Format.TEXT,
) -> None:
    """Load accounting files into the store, and show the quality of their data. Safe to repeat."""
    from fairsteer.reports.intake import intake_json, intake_text
    from fairsteer.service import importing
    from fairsteer.service.sources import Sources

    zone = timezone or o.UTC_ZONE
    sources = Sources(files, config, store, policy, cluster, zone).reading(columns, delimiter, strict)
    intake = importing.import_files(sources, force=force)
    warn(intake.warnings)
    if format is o.Format.JSON:
        print(as_json(intake_json(intake)))
    else:
        print(f"{intake_text(intake)}\n{zone_note(sources)}".rstrip())


@app.command()
def rejected(store: o.StoreUrl = None, config: o.ConfigFile = None, format: o.As = o.Format.TEXT) -> None:
    """List the rows that imports could not read, each with its file, line and fault."""
    from fairsteer.service.sources import Sources
    from fairsteer.store.imports import rejected_rows

    rows = rejected_rows(Sources((), config, store).database())
    if format is o.Format.JSON:
        print(as_json({"rejected": [row._asdict() for row in rows]}))
        return
    said = [f"{printable(str(row))}\n    {printable(row.text)}" for row in rows]
    print("\n".join(said) or "No import has rejected a row.")


@app.command()
def usage(
    files: o.Files = None,
    by: Annotated[By, typer.Option(case_sensitive=False, help="What a row is.")] = By.ACCOUNT,
    policy: o.PolicyFile = None,
    start: o.From = None,
    end: o.To = None,
    as_of: o.AsOfOption = None,
    timezone: o.Zone = None,
    resource: o.ResourceOption = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: o.AsTable = None,
    output: o.Output = None,
) -> None:
    """Show hours by account, domain or user. With a policy, its scope and weights apply."""
    from fairsteer.control.meter import Meter
    from fairsteer.reports.tables import csv_table
    from fairsteer.reports.usage import measure_usage, usage_text, usage_under
    from fairsteer.service.sources import Sources, time_range

    format = o.table_format(format, output)
    check_output(output, [*(files or ()), policy, config])
    sources = Sources(files or (), config, store, policy, cluster, timezone or o.UTC_ZONE, resource)
    sources.reading(columns, delimiter, strict)
    timeline = sources.timeline if policy or by is By.DOMAIN else None
    zone = timeline.zone if timeline else sources.zone
    first, last = time_range(start, end, zone)
    cut = sources.as_of(as_of, zone)
    # One second more, for records that began at the very moment of the cut.
    span = Span(first or 0, cut.moment + 1 if last is None else min(last, cut.moment + 1))
    if timeline:
        result = usage_under(timeline, sources.records, span, cut, by.value)
    else:
        result = measure_usage(sources.records, Meter(resource or "gpu"), span, cut, by.value)
    warnings = sources.notes.warnings + result.warnings
    warn(warnings)
    if format is o.TableFormat.JSON:
        data = {"resource": result.resource, "jobs": result.jobs, "rows": [asdict(r) for r in result.rows]}
        more = {"by": by, "hours": result.hours, "timezone": sources.zone.key}
        cut_at = iso(cut.moment, zone) if cut.moment else None
        deliver(as_json(data | more | {"as_of": cut_at, "warnings": warnings}), output)
    elif format is o.TableFormat.CSV:
        print(zone_note(sources), end="", file=sys.stderr)
        deliver(csv_table([by, "jobs", "hours"], [(r.name, r.jobs, r.hours) for r in result.rows]), output)
    else:
        since = "Up" if first is None else f"From {show_moment(first, zone)} up"
        said = f"{since} to {show_moment(min(span.end, cut.moment), zone)} ({zone.key})."
        if not cut.moment or span.seconds <= 0:
            said = "There are no jobs in this range."
        deliver(f"{usage_text(result, by.value)}\n\n{said}\n{zone_note(sources)}".rstrip(), output)


def zone_note(sources: "Sources") -> str:
    if not sources.notes.local_stamps:
        return ""
    return f"Times without an offset were read as {sources.zone.key}; --timezone changes that.\n"
