"""The options that say where many replays run. A command declares them all and calls `choose_runner`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairsteer.cli.options import number, parsed
from fairsteer.cli.output import tell
from fairsteer.errors import InputError
from fairsteer.model.times import parse_duration

if TYPE_CHECKING:
    from fairsteer.whatif.runners import Runner


def some_time(text: str) -> int:
    if not (seconds := parse_duration(text)):
        raise ValueError("write a length of time above zero, such as 30m")
    return seconds


def _memory(text: str) -> str:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,8}) ?([MGT])(?:I?B)?", text.strip().upper())):
        raise ValueError("write a whole number with its unit, such as 500M or 4G")
    return found[1] + found[2]


def _name(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise ValueError("write the name that Slurm knows")
    return text.strip()


Jobs = Annotated[
    int | None, parsed("--jobs", number, "N", "How many replays run at once.", show_default="one a core")
]
OnSlurm = Annotated[bool, typer.Option("--slurm", help="Run the replays as a Slurm job array.")]
SlurmPartition = Annotated[str | None, parsed("--slurm-partition", _name, "NAME", "The array's partition.")]
SlurmAccount = Annotated[str | None, parsed("--slurm-account", _name, "NAME", "The array's account.")]
SlurmTime = Annotated[
    int | None, parsed("--slurm-time", some_time, "DURATION", "Each task's time limit.", show_default="1h")
]
SlurmMemory = Annotated[
    str | None, parsed("--slurm-memory", _memory, "SIZE", "Each task's memory, such as 4G.")
]
SlurmWait = Annotated[
    int | None,
    parsed("--slurm-wait", some_time, "DURATION", "When to give up and cancel the array.", show_default="1d"),
]
SlurmFolder = Annotated[
    Path | None,
    typer.Option("--slurm-folder", help="A folder that the nodes share.", show_default="the current one"),
]


def choose_runner(
    jobs: int | None,
    slurm: bool,
    partition: str | None = None,
    account: str | None = None,
    time: int | None = None,
    memory: str | None = None,
    wait: int | None = None,
    folder: Path | None = None,
) -> "Runner":
    """With --slurm, --jobs is how many of the array's tasks run at once."""
    from fairsteer.whatif.runners import Cores, SlurmArray

    named = {"partition": partition, "account": account, "time": time, "memory": memory, "wait": wait}
    given: dict[str, Any] = {key: value for key, value in {**named, "folder": folder}.items() if value}
    if slurm:
        return SlurmArray(parallel=jobs or SlurmArray.parallel, tell=tell, **given)
    if given:
        raise InputError(f"--slurm-{next(iter(given))} is for a job array; add --slurm, or leave it out")
    return Cores(jobs)


def show_progress(done: int, total: int) -> None:
    """Rewrites one line on a terminal. A log gets a line for each tenth."""
    if total < 2:
        return
    line = f"{done} of {total} replays done"
    if sys.stderr.isatty():
        print(line, end="\n" if done == total else "\r", file=sys.stderr, flush=True)
    elif done * 10 // total > (done - 1) * 10 // total:
        tell(line)
