"""`fairsteer testbed`: a real, throwaway Slurm with make-believe GPUs."""

import contextlib
import json
import os
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairsteer.cli.options import As, Format
from fairsteer.cli.signals import interrupt_on_sigterm
from fairsteer.errors import InputError

if TYPE_CHECKING:
    from fairsteer.testbed.slurm import Testbed

app = typer.Typer(no_args_is_help=True, help="Run a real, throwaway Slurm with make-believe GPUs.")

Folder = Annotated[
    Path | None, typer.Option("--dir", help="The testbed's folder.", show_default="testbed, in the cache")
]
_EXPOSED = (
    "warning: Slurm's daemons listen on every address, because this host's name does not resolve to "
    "127.0.0.1 and nss_wrapper could not be had. They accept only requests signed with this testbed's key. "
    "Install nss_wrapper to keep them on loopback."
)


@app.command()
def up(
    directory: Folder = None,
    nodes: Annotated[int, typer.Option(help="Nodes with GPUs.")] = 4,
    gpus_per_node: Annotated[int, typer.Option(help="GPUs in each of them.")] = 4,
    cpu_nodes: Annotated[int, typer.Option(help="Nodes without GPUs.")] = 1,
    suite: Annotated[
        str | None,
        typer.Option(help="Run this Debian release's Slurm, such as trixie.", show_default="this machine's"),
    ] = None,
    rest: Annotated[bool, typer.Option("--rest", help="Start slurmrestd too. Needs --suite.")] = False,
    output: As = Format.TEXT,
) -> None:
    """Start the cluster, and write a configuration and a policy for it."""
    from fairsteer.testbed.slurm import AlreadyUp, Testbed
    from fairsteer.testbed.starter import write_starter_files

    interrupt_on_sigterm()
    try:
        testbed = Testbed.up(
            _folder(directory),
            nodes=nodes,
            gpus_per_node=gpus_per_node,
            cpu_nodes=cpu_nodes,
            suite=suite,
            rest=rest,
        )
        write_starter_files(testbed)
    except AlreadyUp:
        testbed = _running(directory)
        typer.echo("The testbed is already up and stays as it is. For a new one, run `down` first.", err=True)
    if not testbed.layout.loopback_only:
        typer.echo(_EXPOSED, err=True)
    typer.echo(_as_json(testbed) if output is Format.JSON else _as_text(testbed, named=directory is not None))


@app.command()
def load(
    directory: Folder = None,
    duration: Annotated[str, typer.Option(help="How long to keep it up, such as 90s or 1h.")] = "5m",
    depth: Annotated[
        int | None, typer.Option(help="Waiting jobs in each account.", show_default="one for each GPU")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seed for the jobs' lengths.")] = 0,
) -> None:
    """Keep short GPU jobs waiting in every account. Those still waiting at the end are cancelled."""
    from fairsteer.model.times import parse_duration
    from fairsteer.testbed.load import StandingQueue

    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise InputError(f"--duration {duration!r}: {error}") from None
    testbed = _running(directory)
    queue = StandingQueue(testbed, testbed.accounts, depth, seed=seed)
    interrupt_on_sigterm()
    typer.echo(f"Keeping {queue.depth} jobs waiting in each account for {duration}. Ctrl-C stops.", err=True)
    end = time.monotonic() + seconds
    with contextlib.suppress(KeyboardInterrupt), queue:
        while queue.wait(min(30, end - time.monotonic())) and time.monotonic() < end:
            typer.echo(f"{queue.submitted} jobs submitted, {end - time.monotonic():.0f}s to go", err=True)
    typer.echo(f"Submitted {queue.submitted} jobs, and cancelled those that were still waiting.")


@app.command()
def env(directory: Folder = None, output: As = Format.TEXT) -> None:
    """Print the lines that point a shell's Slurm commands at the testbed, for eval."""
    from fairsteer.testbed.starter import shell_lines

    testbed = _running(directory)
    lines = "\n".join(shell_lines(testbed, os.environ))
    typer.echo(json.dumps(testbed.env, indent=2) if output is Format.JSON else lines)


@app.command()
def down(directory: Folder = None) -> None:
    """Cancel the testbed's jobs and stop its daemons. The logs stay."""
    from fairsteer.testbed.slurm import NotUp, Testbed

    folder = _folder(directory)
    try:
        Testbed.open(folder).down()
    except NotUp:
        typer.echo(f"No testbed is up in {folder}.")
    else:
        typer.echo(f"The testbed in {folder} is down.")


def _folder(directory: Path | None) -> Path:
    from fairsteer.testbed.folders import cache_folder

    return directory or cache_folder() / "testbed"


def _running(directory: Path | None) -> "Testbed":
    from fairsteer.testbed.processes import ServiceError
    from fairsteer.testbed.slurm import Testbed

    testbed = Testbed.open(_folder(directory))
    if stopped := [service for service in testbed.services if service not in testbed.processes]:
        raise ServiceError(
            f"part of the testbed in {testbed.directory} has stopped ({', '.join(stopped)}); "
            "read the logs in cluster/log there, then run `fairsteer testbed down` and `up`"
        )
    return testbed


def _token_file(testbed: "Testbed") -> str | None:
    from fairsteer.testbed.starter import TOKEN_FILE

    return str(testbed.directory / TOKEN_FILE) if testbed.rest_url else None


def _as_json(testbed: "Testbed") -> str:
    facts = {
        "cluster": testbed.cluster,
        "directory": str(testbed.directory),
        "config": str(testbed.directory / "fairsteer.yaml"),
        "policy": str(testbed.directory / "policy.yaml"),
        "release": testbed.release,
        "rest_url": testbed.rest_url,
        "token_file": _token_file(testbed),
        "gpus": testbed.gpus,
        "accounts": testbed.accounts,
        "ports": testbed.layout.ports,
        "loopback_only": testbed.layout.loopback_only,
        "environment": testbed.env,
    }
    return json.dumps(facts, indent=2)


def _as_text(testbed: "Testbed", named: bool) -> str:
    where = f" --dir {shlex.quote(str(testbed.directory))}" if named else ""
    config = shlex.quote(str(testbed.directory / "fairsteer.yaml"))
    rest = (
        f"\nslurmrestd: {testbed.rest_url}, with a token in {_token_file(testbed)}"
        if testbed.rest_url
        else ""
    )
    return f"""\
Slurm {testbed.release} is up in {testbed.directory}, with {testbed.gpus} make-believe GPUs.
Accounts: {", ".join(testbed.accounts)}{rest}

Fill the queue:
  fairsteer testbed load{where}
In a second terminal, watch in shadow mode (set `mode: enforce` in that file to steer):
  fairsteer run --config {config}
Use squeue, sacct and the other Slurm commands:
  eval "$(fairsteer testbed env{where})"
Stop:
  fairsteer testbed down{where}"""
