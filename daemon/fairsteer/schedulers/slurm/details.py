"""What the advisers need to know of jobs and nodes, and the knobs of single jobs that they set."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from fairsteer.errors import SchedulerError
from fairsteer.importers.slurm_fields import parse_count, parse_gres
from fairsteer.model.cluster import JobDetail, Node, NodeDetail, QueuedJob
from fairsteer.model.hostlist import compress, expand
from fairsteer.model.knobs import LARGEST_NICE, LONGEST_TEXT, TEXT_FIELDS, Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.nodes import takes_jobs
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import (
    Row,
    items,
    marked_format,
    marked_rows,
    new_mark,
    tres_counts,
    understanding,
)
from fairsteer.schedulers.slurm.writes import is_job_id

KEYS = {
    Field.PREFER: "Prefer",
    Field.EXCLUDED: "ExcNodeList",
    Field.NICE: "Nice",
}
_JOBS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "State", "SubmitTime", "Name", "Comment"),
    *("tres-alloc", "Feature", "ReqNodes", "NodeList", "Dependency", "Reservation"),
    *("Prefer", "Nice"),
)
_NODES = ("NodeList", "features_act", "Memory", "AllocMem", "Disk", "CPUsState", "GresUsed", "StateComplete")
_SETTABLE = re.compile(rf"[\w(\[][\w.:+@&|*,()\[\]-]{{0,{LONGEST_TEXT - 1}}}", re.ASCII)
_UNKNOWN = "?"
_MOST_NODES = 100_000


def read_jobs(runner: Runner) -> list[Row]:
    """In Slurm 22.05 only squeue's short format has the excluded nodes."""
    mark, squeue = new_mark(), ("squeue", "--local", "--all", "--noheader")
    text, short = (
        runner.ask(*squeue, marked_format(_JOBS, mark)),
        runner.ask(*squeue, f"--format=%A{mark}%x{mark}"),
    )
    with understanding("squeue"):
        excluded = {row["id"]: row["nodes"] for row in marked_rows(short, ("id", "nodes"), mark)}
        rows = marked_rows(text, _JOBS, mark)
        return [row | {"ExcNodeList": excluded.get(row["JobID"], _UNKNOWN)} for row in rows]


def with_job_details(queue: Iterable[QueuedJob], rows: Iterable[Row]) -> tuple[QueuedJob, ...]:
    with understanding("squeue"):
        details = {row["JobID"]: _job_detail(row) for row in rows}
    return tuple(job._replace(detail=details.get(job.job_id, job.detail)) for job in queue)


def _job_detail(row: Row) -> JobDetail:
    return JobDetail(
        name=row["Name"][:LONGEST_TEXT],
        comment=row["Comment"][:LONGEST_TEXT],
        submit=int(row["SubmitTime"]),
        memory=_gigabytes(row["tres-alloc"]),
        constraint=row["Feature"],
        required=_names(row["ReqNodes"]),
        nodes=_names(row["NodeList"]),
        dependency=row["Dependency"],
        reservation=row["Reservation"],
        array=bool(row["ArrayTaskID"]),
        heterogeneous=_is_part(row),
    )


def _is_part(row: Row) -> bool:
    return row["HetJobID"] not in ("", "0")


@lru_cache(maxsize=4096)
def _gigabytes(tres: str) -> float:
    memory = tres_counts(tres).get("mem", "")
    return parse_count(memory + "M" * memory.isdecimal()) / 2**30


@lru_cache(maxsize=4096)
def _names(hostlist: str) -> tuple[str, ...]:
    """A user can write a list that Slurm takes and we do not. It then counts as one unknown node."""
    try:
        return tuple(expand(hostlist, _MOST_NODES))
    except ValueError:
        return (hostlist[:LONGEST_TEXT],)


def job_values(rows: Iterable[Row], *, started_too: bool = False) -> dict[Knob, Value]:
    """A write reaches all waiting tasks of an array, so one whose tasks differ has no value. Nor has a
    heterogeneous job, or text that could not be written back.

    Of a job that has started only the nice value can be set. `started_too` adds its excluded nodes.
    """
    parts: dict[str, list[Row]] = {}
    for row in rows:
        if not _is_part(row):
            parts.setdefault(row["ArrayJobID"] or row["JobID"], []).append(row)
    values: dict[Knob, Value] = {}
    with understanding("squeue"):
        for handle, tasks in parts.items():
            waiting = [task for task in tasks if task["State"] == "PENDING"]
            shown = (Field.NICE, Field.EXCLUDED) if started_too else (Field.NICE,)
            for field in KEYS if waiting else shown:
                value, *others = {_value(field, task) for task in waiting or tasks}
                if not others and (not isinstance(value, str) or _SETTABLE.fullmatch(value)):
                    values[Knob(Kind.JOB, handle, field)] = value
    return values


def _value(field: Field, row: Row) -> Value:
    if field is Field.NICE:
        return int(row["Nice"])
    text = row[KEYS[field]]
    return (_in_one_form(text) if field is Field.EXCLUDED else text) or None


@lru_cache(maxsize=4096)
def _in_one_form(hostlist: str) -> str:
    try:
        return compress(expand(hostlist, _MOST_NODES))
    except ValueError:
        return _UNKNOWN


def assignment(knobs: Sequence[Knob], value: Value) -> str:
    """The `Key=value` that sets `knobs`. Refuses whatever is not a lever's to write."""
    field = knobs[0].field
    for knob in knobs:
        if (knob.kind, knob.field) != (Kind.JOB, field) or not is_job_id(knob.name):
            raise SchedulerError(f"Refused to set {knob}: that is not the {field} of a job.")
    if field not in TEXT_FIELDS:
        fits = value is None or (type(value) is int and abs(value) <= LARGEST_NICE)
    else:
        fits = value is None or (isinstance(value, str) and bool(_SETTABLE.fullmatch(value)))
    if not fits:
        raise SchedulerError(f"Refused to set {knobs[0]} to {value!r:.80}: it takes no such value.")
    return f"{KEYS[field]}={value or ('' if field in TEXT_FIELDS else 0)}"


def with_node_details(runner: Runner, nodes: Collection[Node]) -> tuple[Node, ...]:
    mark = new_mark()
    text = runner.ask("sinfo", "--local", "--all", "--Node", "--noheader", marked_format(_NODES, mark))
    with understanding("sinfo"):
        details: Mapping[str, NodeDetail] = {
            row["NodeList"]: _node_detail(row) for row in marked_rows(text, _NODES, mark) if row["NodeList"]
        }
    return tuple(node._replace(detail=details.get(node.name, node.detail)) for node in nodes)


def _node_detail(row: Row) -> NodeDetail:
    busy = float(row["CPUsState"].partition("/")[0])
    return NodeDetail(
        features=items(row["features_act"]),
        memory=parse_count(row["Memory"]) / 1024,
        scratch=parse_count(row["Disk"]) / 1024,
        used=parse_gres(row["GresUsed"])._replace(cpus=busy, nodes=float(busy > 0)),
        used_memory=parse_count(row["AllocMem"]) / 1024,
        state=row["StateComplete"],
        takes_jobs=takes_jobs(row["StateComplete"]),
    )
