"""Running and waiting jobs, from squeue."""

import gc
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairsteer.importers.columns import Distinct, digits, part, rewritten, without_memory
from fairsteer.importers.slurm_fields import (
    array_tasks,
    is_blocked,
    parse_count,
    parse_duration,
    parse_gres,
    parse_tres,
)
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.jobs import Size
from fairsteer.model.jobtable import Mask, as_mask
from fairsteer.schedulers.slurm.nodes import total_size
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import (
    Row,
    marked_columns,
    marked_format,
    new_mark,
    tidied,
    understanding,
)

COLUMNS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "Account", "UserName", "Partition", "QOS"),
    *("State", "Reason", "PriorityLong", "SubmitTime", "EligibleTime", "StartTime", "TimeLimit"),
    *("tres-alloc", "tres-per-job", "tres-per-node", "tres-per-task", "NumNodes", "NumTasks"),
)

_REQUEST = COLUMNS[COLUMNS.index("tres-per-job") :]
_LOAN_COLUMNS = ("RestartCnt", "Requeue", "BatchFlag")
_HOLDING = {"RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING"}
_HELD = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_WAITING = {"PENDING", "REQUEUED", "REQUEUE_FED", "EXPEDITING"} | _HELD
_GPU_CAPS = {"AssocGrpGRES", "QOSGrpGRES"}


def read_queue(
    runner: Runner, handles: Collection[str] | None = None, *, loans: bool = False, only: str = ""
) -> tuple[QueuedJob, ...]:
    """With `handles`, at least the jobs that have these. Asking squeue for them fails if one is gone.

    `loans` adds what a recall depends on. `only` asks for the one job of that id, or its array.
    """
    mark, names = new_mark(), (*COLUMNS, *_LOAN_COLUMNS) if loans else COLUMNS
    which = [f"--jobs={only}"] if only else []
    text = runner.ask("squeue", "--local", "--all", "--noheader", *which, marked_format(names, mark))
    with understanding("squeue"):
        columns = marked_columns(text, names, mark)
        if handles is not None:
            wanted = pa.array(list(handles), pa.string())
            ids = (pc.utf8_trim_whitespace(columns[name]) for name in ("JobID", "ArrayJobID", "HetJobID"))
            rows = np.logical_or.reduce([as_mask(pc.is_in(column, wanted)) for column in ids])
            columns = {name: part(column, rows) for name, column in columns.items()}
        return _parse_columns(columns)


def parse_queue(rows: Iterable[Row]) -> tuple[QueuedJob, ...]:
    """From rows with the cells of `COLUMNS`, as squeue prints them."""
    rows = list(rows)
    return _parse_columns({name: pa.array([row[name] for row in rows], pa.string()) for name in COLUMNS})


def _parse_columns(columns: Mapping[str, pa.Array]) -> tuple[QueuedJob, ...]:
    """Leaves out jobs that have ended but are still listed, such as those that stage files out."""
    state = Distinct(str, tidied(columns["State"]), instead="")
    listed = state.mask((_HOLDING | _WAITING).__contains__)
    if not listed.any():
        return ()
    cells = {name: part(column, listed) for name, column in columns.items()}
    running = state.mask(_HOLDING.__contains__)[listed]
    every = np.ones_like(running)
    job_id, array, het, priority, submit, eligible = (
        _integers(cells[name], every, needed=name in ("JobID", "PriorityLong", "SubmitTime"))
        for name in ("JobID", "ArrayJobID", "HetJobID", "PriorityLong", "SubmitTime", "EligibleTime")
    )
    start = _integers(cells["StartTime"], running)  # A waiting job's is a forecast.
    # Slurm applies an update of an array's id, or of a heterogeneous job's first, to every part.
    handle = np.where(het > 0, het, np.where(array > 0, array, job_id))
    is_running, asked = pa.array(running), rewritten(cells["tres-alloc"], without_memory)
    fields = {
        "job_id": list(map(str, job_id.tolist())),
        "handle": list(map(str, handle.tolist())),
        "account": _each(str.lower, cells["Account"]),
        "user": _each(str, cells["UserName"]),
        "partition": _each(str, cells["Partition"]),
        "qos": _each(str, cells["QOS"]),
        "standing": _each(_standing, cells["State"], cells["Reason"], pa.array(priority == 0)),
        "size": _each(_size, is_running, asked, *(cells[name] for name in _REQUEST)),
        "eligible": np.where(eligible > 0, eligible, submit).tolist(),
        "start": np.where(start > 0, start.astype(object), np.array(None)).tolist(),
        "timelimit": _each(parse_duration, cells["TimeLimit"]),
        "priority": priority.tolist(),
        "tasks": _each(lambda tasks: array_tasks(f"_[{tasks}]") if tasks else 1, cells["ArrayTaskID"]),
        "reason": _each(_reason, is_running, cells["Reason"]),
    }
    if "RestartCnt" in cells:
        fields |= _loan_fields(cells, array, het)
    fields = {name: [default] * len(job_id) for name, default in QueuedJob._field_defaults.items()} | fields
    rows = zip(*map(fields.__getitem__, QueuedJob._fields), strict=True)
    with _collector_paused():
        return tuple(map(partial(tuple.__new__, QueuedJob), rows))


def _loan_fields(
    cells: Mapping[str, pa.Array], array: NDArray[np.int64], het: NDArray[np.int64]
) -> dict[str, list[Any]]:
    """Slurm requeues a heterogeneous job only as a whole, so no part of one counts as requeueable."""
    every = np.ones(len(het), np.bool_)
    restarts, allowed, batch = (_integers(cells[name], every, needed=True) for name in _LOAN_COLUMNS)
    runs = np.array(_each("RUNNING".__eq__, cells["State"]))
    tasks = _each(lambda task: task if task.isdecimal() else "", cells["ArrayTaskID"])
    return {
        "restarts": restarts.tolist(),
        "requeueable": (runs & (allowed > 0) & (batch > 0) & (het == 0)).tolist(),
        "task_id": [task and f"{whole}_{task}" for whole, task in zip(array.tolist(), tasks, strict=True)],
    }


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python's garbage collector would go through the growing list again and again, and find nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _each(parse: Callable[..., Any], *columns: pa.Array) -> list[Any]:
    """`parse` of each row's cells, worked out once for each combination."""
    found = Distinct(parse, *(c if c.type == pa.bool_() else tidied(c) for c in columns), instead=None)
    if found.error:
        raise found.error
    return found.objects()


def _integers(column: pa.Array, rows: Mask, needed: bool = False) -> NDArray[np.int64]:
    """0 for what is unset, and outside `rows`."""
    values, plain = np.zeros(len(column), np.int64), digits(column, 18) & rows
    values[plain] = part(column, plain).cast(pa.int64()).to_numpy()
    if (rest := rows & ~plain).any():
        unset = () if needed else ("", "Unknown", "None")
        values[rest] = _each(lambda text: 0 if text in unset else int(text[:18]), part(column, rest))
    return values


def _standing(state: str, reason: str, has_no_priority: bool) -> Standing:
    if state in _HOLDING:
        return Standing.RUNNING
    if state in _HELD or has_no_priority or is_blocked(reason):
        return Standing.BLOCKED
    return Standing.CAPPED if reason in _GPU_CAPS else Standing.READY


def _reason(running: bool, text: str) -> str:
    return "" if running or text == "None" else " ".join(text.split())


def _size(running: bool, whole: str, *request: str) -> Size:
    """tres-alloc is for the whole job, and is the request while the job waits.

    A request there leaves out GPUs of no type at a site that tracks only types, and counts GPUs per node
    once for a job whose tasks need several nodes. NumNodes allows for those.
    """
    size = parse_tres(whole)
    if running:
        return size
    row = dict(zip(_REQUEST, request, strict=True))
    nodes = parse_count(row["NumNodes"].partition("-")[0])
    size = size._replace(nodes=max(size.nodes, nodes))
    times = {"tres-per-job": 1.0, "tres-per-node": size.nodes, "tres-per-task": parse_count(row["NumTasks"])}
    for column in times:
        if "gpu" in row[column]:
            asked = total_size([parse_gres(row[column])], max(1.0, times[column]))
            if asked.gpus > size.gpus:
                size = size._replace(gpus=asked.gpus, gpu_types=asked.gpu_types)
    return size
