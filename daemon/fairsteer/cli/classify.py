"""`fairsteer classify`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Sort jobs into classes by what they are likely to do.")
