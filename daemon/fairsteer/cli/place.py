"""`fairsteer place`."""

import typer

app = typer.Typer()
