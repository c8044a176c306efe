"""Running and waiting jobs, from squeue."""

from collections.abc import Iterable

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
from fairsteer.schedulers.slurm.nodes import total_size
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.tables import Row, marked_format, marked_rows, new_mark, understanding

COLUMNS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "Account", "UserName", "Partition", "QOS"),
    *("State", "Reason", "PriorityLong", "SubmitTime", "EligibleTime", "StartTime", "TimeLimit"),
    *("tres-alloc", "tres-per-job", "tres-per-node", "tres-per-task", "NumNodes", "NumTasks"),
)

_HOLDING = {"RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING"}
_HELD = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_WAITING = {"PENDING", "REQUEUED", "REQUEUE_FED", "EXPEDITING"} | _HELD
_GPU_CAPS = {"AssocGrpGRES", "QOSGrpGRES"}


def read_queue(runner: Runner) -> tuple[QueuedJob, ...]:
    mark = new_mark()
    text = runner.ask("squeue", "--local", "--all", "--noheader", marked_format(COLUMNS, mark))
    with understanding("squeue"):
        return parse_queue(marked_rows(text, COLUMNS, mark))


def parse_queue(rows: Iterable[Row]) -> tuple[QueuedJob, ...]:
    """Leaves out jobs that have ended but are still listed, such as those that stage files out."""
    return tuple(_job(row) for row in rows if row["State"] in _HOLDING or row["State"] in _WAITING)


def _job(row: Row) -> QueuedJob:
    running = row["State"] in _HOLDING
    job_id = str(int(row["JobID"]))
    # Slurm applies an update of an array's id, or of a heterogeneous job's first, to every part.
    handle = str(int(row["HetJobID"] or 0) or int(row["ArrayJobID"] or job_id))
    return QueuedJob(
        job_id=job_id,
        handle=handle,
        account=row["Account"].lower(),
        user=row["UserName"],
        partition=row["Partition"],
        qos=row["QOS"],
        standing=Standing.RUNNING if running else _standing(row),
        size=_size(row, running),
        eligible=_time(row["EligibleTime"]) or int(row["SubmitTime"]),
        start=_time(row["StartTime"]) if running else None,  # A waiting job's is a forecast.
        timelimit=parse_duration(row["TimeLimit"]),
        priority=int(row["PriorityLong"]),
        tasks=array_tasks(f"{handle}_[{row['ArrayTaskID']}]") if row["ArrayTaskID"] else 1,
        reason="" if running or row["Reason"] == "None" else " ".join(row["Reason"].split()),
    )


def _standing(row: Row) -> Standing:
    held = row["State"] in _HELD or int(row["PriorityLong"]) == 0
    if held or is_blocked(row["Reason"]):
        return Standing.BLOCKED
    return Standing.CAPPED if row["Reason"] in _GPU_CAPS else Standing.READY


def _time(text: str) -> int | None:
    return None if text in ("", "Unknown", "None") else int(text)


def _size(row: Row, running: bool) -> Size:
    """tres-alloc is for the whole job, and is the request while the job waits.

    A request there leaves out GPUs of no type at a site that tracks only types, and counts GPUs per node
    once for a job whose tasks need several nodes. NumNodes allows for those.
    """
    size = parse_tres(row["tres-alloc"])
    if running:
        return size
    nodes = parse_count(row["NumNodes"].partition("-")[0])
    size = size._replace(nodes=max(size.nodes, nodes))
    times = {"tres-per-job": 1.0, "tres-per-node": size.nodes, "tres-per-task": parse_count(row["NumTasks"])}
    for column in times:
        if "gpu" in row[column]:
            asked = total_size([parse_gres(row[column])], max(1.0, times[column]))
            if asked.gpus > size.gpus:
                size = size._replace(gpus=asked.gpus, gpu_types=asked.gpu_types)
    return size
