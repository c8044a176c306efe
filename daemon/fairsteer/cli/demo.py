"""`fairsteer demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, deliver, tell
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.demo import Demo
    from fairsteer.model.cycles import Cycle

app = typer.Typer()
_STORE = "demo.db"


@app.command()
def demo(
    directory: Annotated[Path, typer.Option("--dir", help="Where to save the report.")] = Path(
        "fairsteer-demo"
    ),
    days: Annotated[int, typer.Option(min=1, max=90, help="The length of the period.")] = 14,
    seed: Annotated[int, typer.Option(min=0, help="Picks the generated jobs.")] = 1,
    format: o.As = o.Format.TEXT,
) -> None:
    """Compare a simulated cluster with and without steering."""
    from fairsteer.demo import GPUS_PER_NODE, LOAD, NODES, run_demo
    from fairsteer.reports.formats import report_text
    from fairsteer.reports.render import MEDIA_TYPES, ending_of, render

    try:
        directory.mkdir(parents=True, exist_ok=True)
        for suffix in ("", "-wal", "-shm"):
            (directory / f"{_STORE}{suffix}").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"--dir {directory}: cannot be used ({error.strerror}); name another") from None
    tell(f"Simulating {days} days on {NODES * GPUS_PER_NODE} GPUs, with {LOAD} times as much work as fits.")

    def progress(done: int, total: int, cycle: "Cycle") -> None:
        day, rest = divmod(done, total // days)
        if not rest:
            off = "" if cycle.mae is None else f": {100 * cycle.mae:4.1f} points from target"
            tell(f"  day {day:2} of {days}{off}")

    result = run_demo(directory / _STORE, days, seed, progress)
    for kind in MEDIA_TYPES:
        deliver(render(result.steered, kind).content, directory / f"report.{ending_of(kind)}")
    if format is o.Format.JSON:
        print(as_json(asdict(result) | {"directory": str(directory)}))
        return
    print(f"\n{report_text(result.steered)}\n\n{_comparison(result)}\n")
    print(f"The committee's report is {directory / 'report.html'}, with a PDF and a workbook beside it.")
    print("To ask why a domain got what it did, or to see the dashboard:")
    print(f"  fairsteer explain materials --store {directory / _STORE}")
    print(f"  fairsteer serve --store {directory / _STORE}")


def _comparison(result: "Demo") -> str:
    from fairsteer.reports.tables import percent, text_table

    before, after = result.unsteered.periods[0], result.steered.periods[0]
    rows = [
        [new.name, percent(new.target_share), percent(old.delivered_share), percent(new.delivered_share)]
        for old, new in zip(before.domains, after.domains, strict=True)
    ]
    rows += [
        [""] * 4,
        ["Points from target", "", *(f"{100 * (period.mae or 0):.1f}" for period in (before, after))],
        [
            "Points from attainable",
            "",
            *(f"{100 * (period.attainable_mae or 0):.1f}" for period in (before, after)),
        ],
        ["GPUs busy", "", *map(percent, result.utilisation)],
    ]
    table = text_table(["Share of GPU-hours", "Target", "Without steering", "With steering"], rows)
    return (
        f"{table}\n\nBoth runs had the same {result.jobs:,} jobs. Without steering they go first come, first "
        f"served, with backfill.\nSteering took {result.changes:,} changes of account priority in "
        f"{result.cycles:,} cycles."
    )
