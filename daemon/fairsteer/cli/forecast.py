"""`fairsteer forecast`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Forecast demand and run times.")
