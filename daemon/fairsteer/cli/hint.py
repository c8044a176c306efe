"""`fairsteer hint`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Read wishes for placement, written in plain words.")
