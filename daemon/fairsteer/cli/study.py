"""`fairsteer study`."""

from dataclasses import asdict
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import as_json, deliver, tell

app = typer.Typer()


@app.command()
def study(
    seed: Annotated[int, o.ranged(int, 0, 2**32, "a whole number", "The first seed of the demand.")] = 1,
    seeds: Annotated[int, o.ranged(int, 1, 100, "a whole number", "How many seeds, at a second each.")] = 3,
    load: Annotated[float, o.ranged(float, 0.1, 10, "a number", "Demand as a multiple of capacity.")] = 1.5,
    format: o.AsTable = None,
    output: o.Output = None,
) -> None:
    """Repeat the paper's study on generated demand."""
    from fairsteer.study.formats import study_csv, study_text
    from fairsteer.study.results import run_study

    result = run_study(range(seed, seed + seeds), load, lambda done: tell(f"{done} of {seeds} seeds done"))
    match o.table_format(format, output):
        case o.TableFormat.JSON:
            deliver(as_json(asdict(result)), output)
        case o.TableFormat.CSV:
            deliver(study_csv(result), output)
        case o.TableFormat.TEXT:
            deliver(study_text(result), output)
