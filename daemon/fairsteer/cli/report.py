"""`fairsteer report`."""

import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fairsteer.cli import mix_options as m
from fairsteer.cli import options as o
from fairsteer.cli.accounting import zone_note
from fairsteer.cli.output import check_output, deliver, warn
from fairsteer.errors import InputError

app = typer.Typer()


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"
    XLSX = "xlsx"
    HTML = "html"
    PDF = "pdf"


def format_of(output: Path | None) -> Format:
    ending = output.suffix.lower().lstrip(".") if output else ""
    if ending in ("xls", "xlsm", "ods", "odt", "doc", "docx", "pptx", "png", "svg"):
        raise InputError(
            f"--output {output}: {ending} cannot be written; end the name in .html, .pdf, .xlsx, .csv, .json "
            "or .txt"
        )
    return next(
        (known for known in Format if known == ending), Format.HTML if ending == "htm" else Format.TEXT
    )


@app.command()
def report(
    files: o.Files = None,
    policy: o.PolicyFile = None,
    start: o.From = None,
    end: o.To = None,
    as_of: o.AsOfOption = None,
    timezone: o.Zone = None,
    resource: o.ResourceOption = None,
    patience: o.Patience = None,
    capacity: Annotated[
        int | None,
        typer.Option(
            parser=o.number, metavar="N", help="The cluster's size, where the daemon did not see it."
        ),
    ] = None,
    domain: Annotated[str | None, typer.Option(metavar="NAME", help="Only this domain's page.")] = None,
    hide_users: Annotated[bool, typer.Option("--hide-users", help="Show no user's name.")] = False,
    replay: Annotated[
        bool | None,
        typer.Option(
            help="Try a proposed policy on the simulated cluster.", show_default="where that is quick"
        ),
    ] = None,
    forecast: Annotated[
        bool | None,
        typer.Option(
            help="Base the outlook on forecasts, not on the recent pace.",
            show_default="if the daemon has some",
        ),
    ] = None,
    nodes_file: m.NodesFile = None,
    power: m.Power = None,
    carbon: m.Carbon = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    cluster: o.ClusterName = None,
    columns: o.Columns = None,
    delimiter: o.Delimiter = None,
    strict: o.Strict = False,
    format: Annotated[
        Format | None,
        typer.Option(
            case_sensitive=False, help="What to make.", show_default="by --output's ending, else text"
        ),
    ] = None,
    output: o.Output = None,
) -> None:
    """Show what was promised and delivered, why they differ, and what to decide."""
    from fairsteer.publish.making import Request, make_report
    from fairsteer.reports.render import render
    from fairsteer.service.sources import Sources

    if patience is not None and not files:
        raise InputError("--patience applies to files; name some, or leave it out")
    if (power or carbon) and not nodes_file:
        raise InputError("--power and --carbon need the nodes' power, to split energy by; add --nodes-file")
    format = format or format_of(output)
    if format in (Format.PDF, Format.XLSX) and not output and sys.stdout.isatty():
        raise InputError(f"a terminal cannot show {format}; add --output report.{format}")
    check_output(output, [*(files or ()), policy, config, nodes_file, power, carbon])
    sources = Sources(files or (), config, store, policy, cluster, timezone or o.UTC_ZONE, resource, patience)
    if sources.applying and (named := sources.applying.reports.energy):
        check_output(output, [named.nodes_file, named.power, named.carbon])
    sources.reading(columns, delimiter, strict)
    request = Request(start, end, as_of, capacity, domain, hide_users, replay, forecast)
    result = make_report(sources, replace(request, nodes_file=nodes_file, power=power, carbon=carbon))
    if nodes_file and format is Format.CSV:
        warn(["csv has no energy; every other format does"])
    rendered = render(result, format.value)
    warn([*result.warnings, *rendered.warnings])
    if format is Format.TEXT:
        deliver(f"{rendered.content.decode()}\n{zone_note(sources)}".rstrip(), output)
        return
    if format is not Format.JSON:
        print(zone_note(sources), end="", file=sys.stderr)
    # As bytes, so that a name in a CSV is the same whatever the terminal's encoding.
    deliver(rendered.content.decode().rstrip() if format is Format.JSON else rendered.content, output)
