"""`fairsteer workflow`: `plan`, `submit`, `status` and `cancel`."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from fairsteer.cli import options as o
from fairsteer.cli import workflow_methods
from fairsteer.cli.output import as_json, check_output, deliver, tell, warn
from fairsteer.errors import FairsteerError, InputError
from fairsteer.model.text import counted, printable
from fairsteer.model.times import parse_deadline, parse_duration

if TYPE_CHECKING:
    from fairsteer.model.workflow import Workflow
    from fairsteer.service.workflows.progress import Progress
    from fairsteer.service.workflows.share import Share

app = typer.Typer(no_args_is_help=True, help="Plan and run graphs of tasks to a deadline.")
app.add_typer(workflow_methods.app)


class ChartFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    SVG = "svg"


def _part(text: str) -> float:
    from fairsteer.settings.fields import parse_fraction

    return parse_fraction(text)


def _job_id(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,10}([_+][0-9]{1,10})?", text):
        raise ValueError("write a job's id, such as 1234 or 1234_5")
    return text


_FILE = "WfFormat, Pegasus DAX or fairsteer's YAML."
Run = Annotated[Path, typer.Argument(metavar="FILE", help="The workflow's file, or the folder of its run.")]
RunDir = Annotated[
    Path | None, typer.Option("--dir", help="The run's record and logs.", show_default="FILE.run")
]
Deadline = Annotated[
    Any,
    o.parsed(
        "--deadline", parse_deadline, "WHEN", "Such as 36h or 2027-01-05T08:00, in place of the file's."
    ),
]
MaxTasks = Annotated[int | None, o.parsed("--max-tasks", o.number, "N", "Expect room for N tasks at once.")]
MaxCpus = Annotated[int | None, o.parsed("--max-cpus", o.number, "N", "Expect room for N CPUs at once.")]
MaxGpus = Annotated[int | None, o.parsed("--max-gpus", o.number, "N", "Expect room for N GPUs at once.")]
Noise = Annotated[float, o.parsed("--noise", _part, "PERCENT", "How much run times vary.")]
Wait = Annotated[
    int, o.parsed("--wait", parse_duration, "DURATION", "How long each job is expected to queue.")
]
Account = Annotated[str, typer.Option(metavar="NAME", help="In place of the file's.", show_default=False)]
_NOISE: Any = "20%"
_WAIT: Any = "0s"


@app.command()
def plan(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=_FILE)] = None,
    job: Annotated[
        list[str] | None, o.parsed("--job", _job_id, "ID", "Plan this job in Slurm, and all joined to it.")
    ] = None,
    my_jobs: Annotated[bool, typer.Option("--my-jobs", help="Plan all your jobs in Slurm.")] = False,
    deadline: Deadline = None,
    timezone: o.Zone = None,
    max_tasks: MaxTasks = None,
    max_cpus: MaxCpus = None,
    max_gpus: MaxGpus = None,
    noise: Noise = _NOISE,
    wait: Wait = _WAIT,
    account: Account = "",
    domain: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the account's.")] = None,
    cluster_size: Annotated[
        int | None, o.parsed("--cluster-size", o.number, "N", "The cluster's GPUs, if no store tells.")
    ] = None,
    policy: o.PolicyFile = None,
    store: o.StoreUrl = None,
    config: o.ConfigFile = None,
    format: Annotated[
        ChartFormat | None, typer.Option(case_sensitive=False, show_default="by --output's ending, else text")
    ] = None,
    output: o.Output = None,
) -> None:
    """Show a Gantt chart, the critical path, the hours needed and the chance of meeting the deadline."""
    from fairsteer.cli import workflow_views as views
    from fairsteer.reports import gantt
    from fairsteer.service.workflows import planning

    if [bool(file), bool(job), my_jobs].count(True) != 1:
        raise InputError("name one thing to plan: a workflow's file, --job ID or --my-jobs")
    check_output(output, [file, policy, config])
    format, now, zone = format or _format_of(output), int(time.time()), timezone or o.UTC_ZONE
    workflow = _amended(_read(file) if file else _queued(job or [], now), deadline, zone, account=account)
    planned = planning.plan(workflow, planning.Conditions(max_tasks, max_cpus, max_gpus, noise, wait), now)
    share = _share(workflow, (config, store, policy), domain, cluster_size, now)
    chart = gantt.Gantt(workflow, planned.plan, planned.deadline)
    if format is ChartFormat.JSON:
        deliver(as_json(views.plan_json(planned, share)), output)
    elif format is ChartFormat.SVG:
        deliver(gantt.as_svg(chart, _wrapped(views.plan_lines(planned, share, zone), 135)), output)
    else:
        deliver(
            "\n".join([*_wrapped(views.plan_lines(planned, share, zone)), "", gantt.as_text(chart)]), output
        )


@app.command()
def submit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_FILE)],
    dir: RunDir = None,
    retry: Annotated[bool, typer.Option("--retry", help="After a failure, run what is not done.")] = False,
    deadline: Deadline = None,
    timezone: o.Zone = None,
    account: Account = "",
    partition: Account = "",
    qos: Account = "",
    max_tasks: MaxTasks = None,
    max_cpus: MaxCpus = None,
    max_gpus: MaxGpus = None,
    noise: Noise = _NOISE,
    wait: Wait = _WAIT,
    rehearse: Annotated[
        float | None,
        o.parsed("--rehearse", _part, "PERCENT", "Have each task only sleep, for this part of its run time."),
    ] = None,
    format: o.As = o.Format.TEXT,
) -> None:
    """Submit each task as a Slurm job of yours. Safe to repeat: no task runs twice."""
    from fairsteer.schedulers.slurm.own_jobs import OwnJobs
    from fairsteer.service.workflows.ledger import folder_for
    from fairsteer.service.workflows.planning import Conditions
    from fairsteer.service.workflows.progress import progress_of
    from fairsteer.service.workflows.submitting import Submission, rehearsal

    zone, slurm = timezone or o.UTC_ZONE, OwnJobs()
    workflow = _amended(_read(file), deadline, zone, account=account, partition=partition, qos=qos)
    if not (dir or file.is_file()):
        raise InputError("a workflow that comes through a pipe needs --dir, for the record of its run")
    submission = Submission(
        workflow if rehearse is None else rehearsal(workflow, rehearse),
        Conditions(max_tasks, max_cpus, max_gpus, noise, wait),
        dir.resolve() if dir else folder_for(file),
        file.resolve().parent if file.is_file() else Path.cwd(),
        slurm,
        int(time.time()),
        tell,
    )
    attempt = submission.carry_out(retry)
    added = f"Submitted {counted(submission.submitted, 'job')}" if submission.submitted else "No job is new"
    tell(printable(f"{added}. The record and the logs are in {attempt.root}"))
    _show(progress_of(attempt, slurm, int(time.time())), zone, format, new_jobs=submission.submitted)


@app.command()
def status(file: Run, dir: RunDir = None, timezone: o.Zone = None, format: o.As = o.Format.TEXT) -> None:
    """Show progress, failures and whether the deadline will hold. Exits with 1 unless it runs or is done."""
    from fairsteer.schedulers.slurm.own_jobs import OwnJobs
    from fairsteer.service.workflows.ledger import folder_for
    from fairsteer.service.workflows.progress import last_attempt, progress_of

    slurm = OwnJobs()
    progress = progress_of(last_attempt(dir or folder_for(file), slurm), slurm, int(time.time()))
    _show(progress, timezone or o.UTC_ZONE, format)
    if progress.outcome not in ("running", "done"):
        raise typer.Exit(1)


@app.command()
def cancel(file: Run, dir: RunDir = None, format: o.As = o.Format.TEXT) -> None:
    """Cancel this run's jobs, and no others."""
    from fairsteer.schedulers.slurm.own_jobs import OwnJobs
    from fairsteer.service.workflows import submitting
    from fairsteer.service.workflows.ledger import folder_for
    from fairsteer.service.workflows.progress import last_attempt

    slurm = OwnJobs()
    ids = [job.id for job in submitting.cancel(last_attempt(dir or folder_for(file), slurm), slurm)]
    said = f"Cancelled {counted(len(ids), 'job')}." if ids else "None of its jobs waits or runs."
    print(as_json({"cancelled": ids}) if format is o.Format.JSON else said)


def _read(file: Path) -> "Workflow":
    from fairsteer.importers.workflows import read_workflow

    return read_workflow(file)


def _queued(wanted: list[str], now: int) -> "Workflow":
    from fairsteer.importers.workflows.queued import workflow_of_jobs
    from fairsteer.schedulers.slurm.own_jobs import OwnJobs

    slurm = OwnJobs()
    return workflow_of_jobs(slurm.queue(None if wanted else slurm.uid), wanted, now)


def _amended(
    workflow: "Workflow", deadline: int | datetime | None, zone: ZoneInfo, **charge: str
) -> "Workflow":
    from fairsteer.importers.workflows.own import with_deadline

    warn(workflow.notes)
    given = {key: value for key, value in charge.items() if value}
    return with_deadline(replace(workflow, charge=workflow.charge._replace(**given)), deadline, zone)


def _format_of(output: Path | None) -> ChartFormat:
    ending = output.suffix.lower().lstrip(".") if output else ""
    if ending in ("png", "pdf", "html", "jpg", "csv", "xlsx"):
        raise InputError(
            f"--output {output}: {ending} cannot be written; end the name in .svg, .txt or .json"
        )
    return next((known for known in ChartFormat if known == ending), ChartFormat.TEXT)


def _share(
    workflow: "Workflow",
    named: tuple[Path | None, str | None, Path | None],
    domain: str | None,
    size: int | None,
    now: int,
) -> "Share | None":
    """A configuration that is merely there may be the staff's, and closed to this user."""
    from fairsteer.settings.config import config_path

    asked = any((*named, domain, size))
    if not asked and not config_path(None).exists():
        return None

    from fairsteer.service.sources import Sources
    from fairsteer.service.workflows.share import NoDomain, share_of

    sources = Sources((), *named)
    try:
        return share_of(workflow, sources, domain, size, now)
    except FairsteerError as error:
        if asked and not isinstance(error, NoDomain):
            raise
        warn([f"the domain's share is left out: {error}"])
        return None
    finally:
        sources.close()


def _wrapped(lines: Iterable[str], width: int = 100) -> list[str]:
    """An indented line holds a path, which must stay whole."""
    parts = (
        [line] if line.startswith(" ") else wrap(line, width, break_long_words=False, break_on_hyphens=False)
        for line in map(printable, lines)
    )
    return [part for line in parts for part in line]


def _show(progress: "Progress", zone: ZoneInfo, format: o.Format, **more: int) -> None:
    from fairsteer.cli import workflow_views as views

    warn(progress.notes)
    if format is o.Format.JSON:
        print(as_json(more | views.progress_json(progress)))
    else:
        print("\n".join(_wrapped(views.progress_lines(progress, zone))))
