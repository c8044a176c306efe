"""`fairsteer reports`: the reports that the daemon has kept, and their deliveries."""

import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from fairsteer.cli import options as o
from fairsteer.cli.clusters import configured
from fairsteer.cli.output import as_json, check_output, deliver, warn
from fairsteer.cli.report import Format, format_of
from fairsteer.errors import InputError
from fairsteer.model.text import listed, printable
from fairsteer.model.times import iso, show_moment

if TYPE_CHECKING:
    from fairsteer.store.outbox import Delivery
    from fairsteer.store.reports import Kept, ReportStore

app = typer.Typer(no_args_is_help=True, help="List, save and send the reports that the daemon keeps.")


def _number(help: str) -> Any:
    return typer.Argument(parser=o.number, metavar="NUMBER", help=help, show_default=False)


def _open(config: Path | None, store: str | None) -> "ReportStore":
    from fairsteer.service.sources import Sources
    from fairsteer.store.reports import ReportStore

    return ReportStore(Sources(config_file=config, store_url=store).database())


def _find(store: "ReportStore", number: int | None) -> "Kept":
    every = store.kept()
    if not every:
        raise InputError("no report is kept yet; `fairsteer report` makes one now")
    if found := next((kept for kept in reversed(every) if number in (None, kept.id)), None):
        return found
    raise InputError(f"report {number} is not kept; `fairsteer reports list` shows those that are")


@app.command("list")
def list_reports(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many, from the newest.")] = 30,
    format: o.As = o.Format.TEXT,
) -> None:
    """Show the kept reports, and what became of their deliveries."""
    from fairsteer.store.outbox import Outbox

    reports = _open(config, store)
    shown, contents = reports.kept()[-limit:], reports.contents()
    deliveries = Outbox(reports.database).deliveries(since_report=shown[0].id) if shown else []
    mine = {kept.id: [d for d in deliveries if d.report_id == kept.id] for kept in shown}
    if format is o.Format.JSON:
        rows = [
            _kept_json(kept)
            | {
                "formats": sorted(format for domain, format in contents[kept.id] if not domain),
                "pages": sorted({domain for domain, _ in contents[kept.id] if domain}),
                "deliveries": [*map(_delivery_json, mine[kept.id])],
            }
            for kept in shown
        ]
        print(as_json({"reports": rows}))
    elif shown:
        print(_table(shown, mine))
    else:
        print("No report is kept yet. The daemon keeps one after each period's close.")


def _table(shown: "list[Kept]", deliveries: "dict[int, list[Delivery]]") -> str:
    from collections import Counter

    from fairsteer.publish.background import describe
    from fairsteer.reports.tables import text_table
    from fairsteer.reports.wording import show_range

    def row(kept: "Kept") -> list[str]:
        zone, counts = ZoneInfo(kept.timezone), Counter(d.status for d in deliveries[kept.id])
        return [
            str(kept.id),
            show_range(*(iso(moment, zone) for moment in kept.span)),
            kept.kind + (f", edition {kept.edition}" if kept.edition > 1 else ""),
            show_moment(kept.made_at, zone)[:16],
            ", ".join(f"{count} {status}" for status, count in sorted(counts.items())) or "none",
        ]

    table = text_table(["Report", "Period", "Kind", "Made", "Deliveries"], map(row, shown), "><<<<")
    notes = [describe(d) for each in deliveries.values() for d in each if d.detail]
    problems = [printable(said) for level, said in notes if level > logging.INFO]
    return "\n".join([table, *([""] if problems else []), *problems])


def _kept_json(kept: "Kept") -> dict[str, Any]:
    zone = ZoneInfo(kept.timezone)
    moments = {
        "start": kept.period_start,
        "end": kept.period_end,
        "as_of": kept.as_of,
        "made_at": kept.made_at,
    }
    plain = ("id", "name", "kind", "edition", "clusters", "resource", "hours", "mae", "attainable_mae")
    return (
        {key: getattr(kept, key) for key in plain}
        | {key: iso(moment, zone) for key, moment in moments.items()}
        | {"policy": kept.digest}
    )


def _delivery_json(delivery: "Delivery") -> dict[str, Any]:
    return {key: getattr(delivery, key) for key in ("id", "channel", "status", "attempts", "detail")} | {
        "report": delivery.report_id or None,
        "target": delivery.target or None,
        "domain": delivery.domain or None,
        "tried_at": iso(delivery.tried_at) if delivery.tried_at else None,
        "next_at": iso(delivery.next_at) if delivery.status == "pending" else None,
    }


@app.command()
def show(
    number: Annotated[int | None, _number("As `reports list` shows it. By default, the newest.")] = None,
    domain: Annotated[str | None, typer.Option(metavar="NAME", help="The page that this lead got.")] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: Annotated[
        Format | None,
        typer.Option(
            case_sensitive=False, help="Which file.", show_default="by --output's ending, else text"
        ),
    ] = None,
    output: o.Output = None,
) -> None:
    """Print or save a report's file, exactly as it was kept."""
    format, reports = format or format_of(output), _open(config, store)
    if format in (Format.PDF, Format.XLSX) and not output and sys.stdout.isatty():
        raise InputError(f"a terminal cannot show {format}; add --output report.{format}")
    check_output(output, [config])
    kept = _find(reports, number)
    files = reports.files(kept.id, domain or "")
    if not files:
        pages = listed(sorted({name for name, _ in reports.contents()[kept.id] if name}), 20) or "none"
        raise InputError(f"--domain {domain!r}: report {kept.id} has no such page; its pages are: {pages}")
    if format not in files:
        raise InputError(
            f"report {kept.id} was not kept as {format}; it is there as {listed(sorted(files), 6)}"
        )
    content = files[format]
    printed = not output and format in (Format.TEXT, Format.JSON, Format.CSV)
    deliver(content.decode().removesuffix("\n") if printed else content, output)


@app.command()
def send(
    number: Annotated[
        int | None, _number("Whose failed deliveries to repeat. By default, the newest's.")
    ] = None,
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Make the reports that are due, and try pending and failed deliveries now. Exits with 1 if any fails."""
    from fairsteer.publish.background import describe
    from fairsteer.publish.drafting import draft
    from fairsteer.publish.publisher import Publisher, Trouble
    from fairsteer.publish.site import Site
    from fairsteer.settings.config import config_path
    from fairsteer.store.database import Database
    from fairsteer.store.outbox import Delivery
    from fairsteer.store.reports import Kept

    site = Site(configured(config, store), config_path(config).absolute(), store)
    publisher = Publisher(site, Database.open(site.config.store), draft, time.time)
    if number:
        _find(publisher.store, number)
    news = list(publisher.round(at_once=True, again=number))
    troubles = [item for item in news if isinstance(item, Trouble)]
    deliveries = [item for item in news if isinstance(item, Delivery)]
    warn(trouble.message for trouble in troubles)
    if format is o.Format.JSON:
        kept = [_kept_json(item) for item in news if isinstance(item, Kept)]
        print(as_json({"kept": kept, "deliveries": [*map(_delivery_json, deliveries)]}))
    else:
        lines = [printable(describe(item)[1]) for item in news if not isinstance(item, Trouble)]
        print("\n".join(lines) or "Nothing was kept or sent.")
    if any(t.failure for t in troubles) or any(d.status in ("pending", "failed") for d in deliveries):
        raise typer.Exit(1)


@app.command()
def test(
    to: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Mail only this address, and post nothing.")
    ] = None,
    config: o.ConfigFile = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Send a test message to each address under `to` and to each webhook. Exits with 1 if any fails."""
    from fairsteer.publish.courier import destination, trials
    from fairsteer.settings.reports import parse_address

    settings, addresses = configured(config).reports, []
    for text in to or ():
        try:
            addresses.append(parse_address(text).addr_spec)
        except ValueError as error:
            raise InputError(f"--to {text!r}: {error}") from None
    if addresses and not settings.mail:
        raise InputError("the configuration names no mail server; add `mail` under `reports`")
    results = list(trials(settings, addresses, int(time.time())))
    if not results:
        raise InputError(
            "there is nobody to send to; add --to ADDRESS, or `mail` or `webhooks` under `reports`"
        )
    if format is o.Format.JSON:
        print(as_json({"deliveries": [*map(_delivery_json, results)]}))
    else:
        print("\n".join(printable(f"{destination(d)}: {d.detail or d.status}") for d in results))
    if any(result.status == "failed" for result in results):
        raise typer.Exit(1)
