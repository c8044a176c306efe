"""The entry point: gathers the commands and turns errors into messages."""

import errno
import io
import sys
from contextlib import suppress
from typing import Annotated

import typer

from fairsteer.cli import (
    accounting,
    approval,
    classify,
    completion,
    demo,
    explain,
    failsafe,
    forecast,
    hint,
    hint_explain,
    kept,
    pbs,
    place,
    policy,
    reconcile,
    report,
    serve,
    setup,
    simulate,
    steering,
    store,
    study,
    testbed,
    tune,
    undo,
    watching,
    workflow,
)
from fairsteer.errors import FairsteerError
from fairsteer.model.text import printable
from fairsteer.threads import spare_busy_host

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = [
    demo,
    setup,
    accounting,
    report,
    reconcile,
    steering,
    watching,
    explain,
    serve,
    undo,
    failsafe,
    simulate,
    tune,
    study,
    place,
    completion,
]
for commands in _COMMANDS:
    app.add_typer(commands.app)
app.add_typer(forecast.app, name="forecast")
app.add_typer(classify.app, name="classify")
hint.app.add_typer(hint_explain.app)
app.add_typer(hint.app, name="hint")
app.add_typer(workflow.app, name="workflow")
app.add_typer(kept.app, name="reports")
policy.app.add_typer(approval.app)
app.add_typer(policy.app, name="policy")
app.add_typer(pbs.app, name="pbs")
app.add_typer(store.app, name="store")
app.add_typer(testbed.app, name="testbed")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fairsteer {version('fairsteer')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Makes Slurm or PBS deliver a committee's GPU shares, and shows why where it could not."""


def _run() -> None:
    """Standard output may be a file on a full disk."""
    try:
        try:
            app(prog_name="fairsteer")
        finally:
            with suppress(BrokenPipeError):
                sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        with suppress(OSError):
            sys.stdout.close()  # Or Python would try again as it exits.
        raise FairsteerError(
            f"{error.filename or 'standard output'} cannot be written ({error.strerror})"
        ) from None


def main() -> None:
    spare_busy_host()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:] == [completion.REQUEST]:
        completion.answer(app)
        return
    try:
        _run()
    except FairsteerError as error:
        print("error: " + "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        sys.exit(error.exit_code)
