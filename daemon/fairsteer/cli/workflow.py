"""`fairsteer workflow`."""

import typer

app = typer.Typer(no_args_is_help=True, help="Plan and run graphs of tasks to a deadline.")
