"""Our own format: YAML, with a command for each task."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from fairsteer.errors import InputError
from fairsteer.importers.slurm_fields import parse_count
from fairsteer.model.times import parse_deadline, to_epoch
from fairsteer.model.workflow import Charge, GraphError, Task, Workflow, build_workflow
from fairsteer.settings.fields import Duration, Name, Phrases, PositiveDuration, Section, Version, ZoneName
from fairsteer.settings.yamlfile import parse_saved
from fairsteer.settings.yamltree import MAX_BYTES, Dialect

_DIALECT = Dialect(100_000, "split the workflow", keeps_spaces=True)


def _megabytes(value: Any) -> int:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d{1,2})?) ?([MGT])(?:I?B)?", str(value).strip().upper())):
        raise ValueError("write a number with its unit, such as 500M or 4G")
    return round(parse_count(found[1] + found[2]) / 2**20)


def _command(value: Any) -> tuple[str, ...]:
    if isinstance(value, str) and value.strip():
        return ("/bin/sh", "-ec", "--", value)
    if not isinstance(value, list) or not value or not all(isinstance(word, str) for word in value):
        raise ValueError(
            "write a line for the shell, or a list of words such as [python, a.py], in quotes if odd"
        )
    if not value[0] or value[0].startswith("-"):
        raise ValueError("begin the list with a program")
    return tuple(value)


Memory = Annotated[int, BeforeValidator(_megabytes), WithJsonSchema({"type": "string", "format": "size"})]
Command = Annotated[
    tuple[str, ...],
    BeforeValidator(_command),
    WithJsonSchema({"type": ["string", "array"], "format": "text or list"}),
]
Deadline = Annotated[
    int | datetime,
    PlainValidator(lambda value: parse_deadline(str(value))),
    WithJsonSchema({"type": "string", "format": "duration or date"}),
]


class TaskEntry(Section):
    """One task, which becomes one job on one node."""

    command: Command | None = None
    """A list is a program and its arguments, passed on untouched. Text is given to `sh -e`. Either runs in
    the folder of the workflow's file. Only `submit` needs it."""
    runtime: Duration
    """How long it is expected to take."""
    after: Phrases = ()
    """The tasks that must have succeeded first."""
    cpus: int = Field(default=1, ge=1, le=100_000)
    """How many CPUs it needs."""
    gpus: int = Field(default=0, ge=0, le=10_000)
    """How many GPUs it needs."""
    memory: Memory | None = None
    """Such as `4G`. When left out, the cluster's default."""
    time_limit: PositiveDuration | None = None
    """When left out, twice the run time and a minute."""
    partition: Name | None = None
    """In place of the workflow's."""


class WorkflowFile(Section):
    """A workflow."""

    version: Version = 1
    """The version of this file's format."""
    name: Name | None = None
    """When left out, that of the file."""
    deadline: Deadline | None = None
    """A length of time from the submission, such as `36h`, or a moment, such as `2027-01-05T08:00`."""
    timezone: ZoneName = "UTC"
    """For a deadline without an offset."""
    account: Name | None = None
    """The account to charge, which also tells the domain."""
    partition: Name | None = None
    """The partition for its jobs."""
    qos: Name | None = None
    """The QOS for its jobs."""
    tasks: dict[Name, TaskEntry]
    """Each task, by its name."""


def read_own(text: str, source: str, name: str) -> Workflow:
    if len(text) > MAX_BYTES:
        raise InputError(f"{source}: as YAML, it is over the limit of {MAX_BYTES:,} characters. Split it.")
    document = parse_saved(text, Path(source), _DIALECT)
    if "tasks" not in document.data and document.data.keys() & {"jobs", "pegasus", "domains", "clusters"}:
        raise InputError(
            f"{source}: it has no `tasks`. Give fairsteer's own YAML, WfFormat or a Pegasus DAX."
        )
    file = document.validate(WorkflowFile)
    tasks = [_task(id, entry) for id, entry in file.tasks.items()]
    links = {(parent, id): 0 for id, entry in file.tasks.items() for parent in entry.after}
    try:
        workflow = build_workflow(file.name or name, tasks, links)
    except GraphError as error:
        place = document.locate(("tasks", error.task, "after") if error.task else ("tasks",))
        raise InputError(f"{place}: {error}") from None
    workflow = replace(workflow, charge=Charge(file.account or "", file.partition or "", file.qos or ""))
    return with_deadline(workflow, file.deadline, ZoneInfo(file.timezone))


def with_deadline(workflow: Workflow, deadline: int | datetime | None, zone: ZoneInfo) -> Workflow:
    """With None it keeps the one that it has."""
    if isinstance(deadline, datetime):
        return replace(workflow, deadline=None, due=to_epoch(deadline, zone))
    return workflow if deadline is None else replace(workflow, deadline=deadline, due=None)


def _task(id: str, entry: TaskEntry) -> Task:
    return Task(
        id,
        entry.runtime,
        entry.cpus,
        entry.gpus,
        entry.memory or 0,
        entry.command or (),
        entry.time_limit,
        partition=entry.partition or "",
    )
