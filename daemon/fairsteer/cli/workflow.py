"""`fairsteer workflow`."""

import typer

from fairsteer.cli import workflow_methods

app = typer.Typer(no_args_is_help=True, help="Plan and run graphs of tasks to a deadline.")
app.add_typer(workflow_methods.app)
