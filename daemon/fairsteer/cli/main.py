"""The entry point: gathers the commands and turns errors into messages."""

import sys

import typer

from fairsteer.errors import FairsteerError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app()
    except FairsteerError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
