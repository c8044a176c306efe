"""Submits, lists and cancels jobs as the calling user, who needs no privilege."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairsteer.importers.slurm_fields import parse_duration, parse_tres
from fairsteer.model.times import DAY
from fairsteer.model.workflow import Charge, Task
from fairsteer.model.workflow_jobs import Mark, SeenJob
from fairsteer.schedulers.commands import Commands
from fairsteer.schedulers.slurm.runner import Runner, failure
from fairsteer.schedulers.slurm.tables import (
    Row,
    batches,
    marked_format,
    marked_rows,
    new_mark,
    settings,
    understanding,
)
from fairsteer.threads import callers_environment

SCRIPT = '#!/bin/sh\nfor word do shift; set -- "$@" "${word#+}"; done\nexec "$@"\n'
"""Every task's. The command is its arguments, so no shell reads it. Each comes with a `+` before it,
because sbatch drops a lone colon."""

_TIMEOUT = 120
_BATCH = 500
_QUEUED = (
    *("JobArrayID", "Name", "State", "StartTime", "EndTime", "exit_code", "UserName", "Account", "Comment"),
    *("Reason", "Dependency", "PriorityLong", "tres-alloc", "TimeLimit"),
)
NAMELESS = "allocation"
"""What slurmdbd calls a job whose end it has heard of before its start."""
_ACCOUNTED = ("JobIDRaw", "JobName", "State", "Start", "End", "ExitCode")
_NOT_ONE_JOB_HERE = ("SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS", "SLURM_CLUSTERS")


@dataclass(frozen=True)
class Request:
    task: Task
    name: str
    mark: Mark
    after: Sequence[str]
    charge: Charge
    folder: Path
    log: Path
    script: Path

    def arguments(self) -> list[str]:
        task = self.task
        options = {
            "job-name": self.name,
            "comment": self.mark,
            "chdir": self.folder,
            "output": str(self.log).replace("%", "%%"),
            "time": math.ceil((task.time_limit or 2 * task.runtime + 60) / 60),
            "nodes": 1,
            "ntasks": 1,
            "cpus-per-task": task.cpus,
            "gpus": task.gpus,
            "mem": task.memory_mb and f"{task.memory_mb}M",
            "account": self.charge.account,
            "partition": task.partition or self.charge.partition,
            "qos": self.charge.qos,
            "dependency": self.after and ":".join(("afterok", *self.after)),
        }
        fixed = ["--parsable", "--hold", "--no-requeue", "--kill-on-invalid-dep=yes"]
        given = [f"--{key}={value}" for key, value in options.items() if value]
        return [*fixed, *given, str(self.script), *(f"+{word}" for word in task.command)]


class _Sbatch(Commands):
    """A job inherits sbatch's environment, in which `Runner` would fix the zone and the locale."""

    scheduler, missing = Runner.scheduler, Runner.missing


class OwnJobs:
    def __init__(self) -> None:
        self.uid = os.geteuid()
        self._runner = Runner({}, _TIMEOUT)
        self._sbatch = _Sbatch(
            {k: v for k, v in callers_environment().items() if k not in _NOT_ONE_JOB_HERE}, _TIMEOUT
        )

    def cluster(self) -> str:
        return settings(self._runner.ask("scontrol", "--local", "show", "config")).get("ClusterName", "")

    def submit_held(self, request: Request) -> str:
        """The job's id. After an error there may be a job all the same."""
        answer = self._sbatch.change("sbatch", *request.arguments())
        ids = re.findall(r"^(\d+)(?:;\S+)?$", answer.stdout, re.MULTILINE)
        if answer.returncode != 0 or not ids:
            answer.args = ("sbatch",)
            raise failure(answer)
        return str(ids[-1])

    def release(self, ids: Iterable[str]) -> None:
        """Slurm complains of a job that was released meanwhile, so what counts is that none is still held."""
        for batch in batches(ids, _BATCH):
            answer = self._runner.change("scontrol", "--local", "release", ",".join(batch))
            if answer.returncode != 0 and any(job.held and job.id in batch for job in self.queue(self.uid)):
                raise failure(answer)

    def cancel(self, jobs: Sequence[SeenJob]) -> None:
        """Waiting jobs go first, or they would start in the room that the others leave."""
        for batch in batches((job.id for job in sorted(jobs, key=lambda job: job.runs)), _BATCH):
            answer = self._runner.change("scancel", "--quiet", *batch)
            if answer.returncode != 0 and any(
                job.id in batch and (job.waits or job.state == "RUNNING") for job in self.queue(self.uid)
            ):
                raise failure(answer)

    def queue(self, uid: int | None) -> list[SeenJob]:
        """One user's jobs or everybody's, with those that ended in the last minutes."""
        mark, whose = new_mark(), [] if uid is None else [f"--user={uid}"]
        options = ("--local", "--all", "--array", "--noheader", "--states=all", *whose)
        text = self._runner.ask("squeue", *options, marked_format(_QUEUED, mark))
        with understanding("squeue"):
            return [_queued(row) for row in marked_rows(text, _QUEUED, mark)]

    def accounted(self, ids: Iterable[str], uid: int, since: int) -> list[SeenJob]:
        found: list[SeenJob] = []
        for batch in batches(ids, _BATCH):
            mark = new_mark()
            layout = ("--noheader", "--parsable", f"--delimiter={mark}", "--format=" + ",".join(_ACCOUNTED))
            which = ("--local", "--allocations", f"--user={uid}", "--jobs=" + ",".join(batch))
            text = self._runner.ask("sacct", *which, *layout)
            with understanding("sacct"):
                found += map(_accounted, marked_rows(text, _ACCOUNTED, mark))
        # Ids come round again. A day allows for any difference between this clock and Slurm's.
        return [job for job in found if job.end is None or job.end > since - DAY]


def _moment(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _exit(text: str) -> str:
    """From `CODE:SIGNAL`, or from the status of wait(2), which the squeue of older releases prints."""
    first, colon, second = text.partition(":")
    code, signal = (int(first), int(second)) if colon else divmod(int(first or 0) & 0xFF7F, 256)
    return f"signal {signal}" if signal else f"exit status {code}" if code else ""


def _queued(row: Row) -> SeenJob:
    job = SeenJob(
        row["JobArrayID"],
        row["Name"],
        row["State"],
        _moment(row["StartTime"]),
        _moment(row["EndTime"]),
        _exit(row["exit_code"]),
        row["UserName"],
        row["Account"],
        row["Comment"],
        row["Reason"],
        row["Dependency"],
        row["State"] == "PENDING" and row["PriorityLong"] == "0",
        parse_tres(row["tres-alloc"]),
        parse_duration(row["TimeLimit"]),
    )
    # What has not happened yet is shown as a forecast.
    return job._replace(start=None, end=None) if job.waits else job._replace(end=None) if job.runs else job


def _accounted(row: Row) -> SeenJob:
    return SeenJob(
        row["JobIDRaw"],
        row["JobName"],
        row["State"].partition(" ")[0],
        _moment(row["Start"]),
        _moment(row["End"]),
        _exit(row["ExitCode"]),
    )
