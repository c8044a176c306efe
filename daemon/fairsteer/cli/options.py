"""The options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from fairsteer.errors import InputError
from fairsteer.model.jobs import Resource
from fairsteer.model.times import parse_date, parse_duration, parse_zone


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class TableFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def table_format(given: TableFormat | None, output: Path | None) -> TableFormat:
    ending = output.suffix.lower().lstrip(".") if output else ""
    if not given and ending in ("xlsx", "xls", "ods", "pdf", "html", "docx"):
        raise InputError(
            f"--output {output}: {ending} cannot be written; end the name in .txt, .json or .csv"
        )
    return given or next((known for known in TableFormat if known == ending), TableFormat.TEXT)


def parsed(flag: str, parse: Callable[[str], Any], metavar: str, help: str, **more: Any) -> Any:
    def parser(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise typer.BadParameter(f"cannot use {text!r}: {error}") from None

    return typer.Option(flag, parser=parser, metavar=metavar, help=help, **more)


def number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16 and int(text)):
        raise typer.BadParameter(f"cannot use {text!r}: write a whole number from 1 up")
    return int(text)


def ranged(kind: Callable[[str], float], low: float, high: float, what: str, help: str) -> Any:
    def parser(text: str) -> float:
        with suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise typer.BadParameter(f"cannot use {text!r}: write {what} from {low} to {high}")

    return typer.Option(parser=parser, metavar="N", help=help)


def _store_url(text: str) -> str:
    """An empty one, as from an unset shell variable, must not stand for the configured store."""
    if not text.strip():
        raise ValueError("name a store, or leave --store out to use the configured one")
    return text


CycleNumber = Annotated[int | None, parsed("--cycle", number, "N", "Only this cycle's changes.")]
Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="Accounting files; - is standard input. By default, the store."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", help="The configuration.", show_default="$FAIRSTEER_CONFIG or fairsteer.yaml"
    ),
]
StoreUrl = Annotated[
    str | None, parsed("--store", _store_url, "URL", "sqlite:///FILE or postgresql://USER@HOST/DATABASE.")
]
PolicyFile = Annotated[Path | None, typer.Option("--policy", help="The policy file.")]
ClusterName = Annotated[
    str | None, typer.Option("--cluster", metavar="NAME", help="The cluster that is meant.")
]
OnlyCluster = Annotated[
    str | None, typer.Option("--cluster", metavar="NAME", help="Only this cluster.", show_default="all")
]
As = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
AsTable = Annotated[
    TableFormat | None,
    typer.Option(
        "--format",
        case_sensitive=False,
        help="How to print the result.",
        show_default="by --output's ending, else text",
    ),
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
ResourceOption = Annotated[
    Resource | None,
    typer.Option(
        "--resource", case_sensitive=False, help="What to count.", show_default="the policy's, or gpu"
    ),
]
Columns = Annotated[
    str | None,
    typer.Option("--columns", metavar="LIST", help="For a file without a header: sacct's --format list."),
]
Delimiter = Annotated[
    str | None,
    typer.Option("--delimiter", metavar="TEXT", help="What separates cells.", show_default="recognised"),
]
Strict = Annotated[bool, typer.Option("--strict", help="Refuse a file that has any bad row.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and do nothing.")]
Zone = Annotated[
    ZoneInfo | None,
    parsed("--timezone", parse_zone, "ZONE", "For times without an offset.", show_default="UTC"),
]
From = Annotated[datetime | None, parsed("--from", parse_date, "DATE", "The start of the range.")]
To = Annotated[
    datetime | None, parsed("--to", parse_date, "DATE", "The end of the range, which is left out.")
]
At = Annotated[
    datetime | None, parsed("--at", parse_date, "DATE", "A day in the period.", show_default="now")
]
AsOfOption = Annotated[
    datetime | None,
    parsed("--as-of", parse_date, "DATE", "Where open jobs are cut.", show_default="the end of the data"),
]
Patience = Annotated[
    int | None,
    parsed("--patience", parse_duration, "DURATION", "When a file's waiting jobs gave up, such as 3d."),
]
UTC_ZONE = ZoneInfo("UTC")
