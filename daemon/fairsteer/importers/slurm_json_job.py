"""Turns one job of Slurm's JSON into the record that `sacct -P` gives for it."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from fairsteer.importers.cells import CellError, parse_account
from fairsteer.importers.json_fields import Fields, whole, wrong
from fairsteer.importers.slurm_fields import (
    array_tasks,
    is_blocked,
    parse_gres,
    parse_tres,
    unnamed_reservation,
)
from fairsteer.model.jobs import Job, Size

_COUNTED = ("cpu", "node", "billing", "gres")
_UNFINISHED = ("", "PENDING", "RUNNING", "SUSPENDED")
_BITMAP = re.compile(r"0x[0-9a-f]+", re.IGNORECASE)


def job_from_json(item: Mapping[str, Any]) -> Job:
    """One of `jobs` from `sacct --json` or slurmrestd's /slurmdb/. Raises CellError, naming the field."""
    job = Fields(item)
    job_id, submit = job.needed("job_id", job.number), job.needed("time.submission", job.time)
    state, elapsed = job.state("state.current"), job.seconds("time.elapsed")
    suspended = job.seconds("time.suspended")
    start, end = (None, None) if state == "PENDING" else (job.time("time.start"), job.time("time.end"))
    held = _size(job, "tres.allocated")
    if start == end and not elapsed and (held == Size() or job.text("nodes") == "None assigned"):
        start = None  # cancelled while it waited
    if end is None and state not in _UNFINISHED:
        end = submit if start is None else start + math.ceil(elapsed + suspended)
    size = held
    if start is None or held == Size():
        asked = _size(job, "tres.requested")
        size = held if asked == Size() else asked
    return Job(
        cluster=job.name("cluster").lower(),
        job_id=str(job_id),
        submit=submit,
        account=job.parsed("account", parse_account) or job.parsed("association.account", parse_account),
        user=job.name("user") or job.name("association.user"),
        partition=job.name("partition"),
        qos=job.name("qos"),
        eligible=job.time("time.eligible", far_is_unset=True),
        start=start,
        end=end,
        elapsed=0.0 if start is None else elapsed,
        suspended=suspended,
        timelimit=job.limit("time.limit"),
        state=state,
        size=size,
        tasks=_tasks(job, "array.task", "array.limits.max.running.tasks") if start is None else 1,
        blocked=start is None and is_blocked(job.text("state.reason")),
        reservation=job.name("reservation.name") or unnamed_reservation(str(job.number("reservation.id"))),
        group=job.name("group").lower(),
    )


def job_from_controller(item: Mapping[str, Any]) -> Job:
    """One of `jobs` from `squeue --json` or slurmrestd's /slurm/. Raises CellError, naming the field.

    The controller gives no elapsed time, so that of a running job stops at its last start or resumption.
    """
    job = Fields(item)
    job_id, submit = job.needed("job_id", job.number), job.needed("submit_time", job.time)
    state, eligible = job.state("job_state"), job.time("eligible_time", far_is_unset=True)
    if state in ("COMPLETING", "CONFIGURING"):  # before 23.11 these flags hide the base state
        state = "COMPLETED" if state == "COMPLETING" else "RUNNING"
    # Until a job starts or ends, the controller fills these two with forecasts.
    has_run = state != "PENDING" and bool(job.text("tres_alloc_str") or job.text("nodes"))
    start = job.time("start_time") if has_run else None
    end = None if state in _UNFINISHED else job.time("end_time")
    if start is not None and (resized := job.time("resize_time")):
        submit = eligible = start = resized  # accounting opens a new record at a resize
    elapsed, suspended = (0.0, 0.0) if start is None else _time_run(job, state, start, end)
    return Job(
        cluster=job.name("cluster").lower(),
        job_id=str(job_id),
        submit=submit,
        account=job.parsed("account", parse_account),
        user=job.name("user_name"),
        partition=job.name("partition"),
        qos=job.name("qos"),
        eligible=eligible,
        start=start,
        end=end,
        elapsed=elapsed,
        suspended=suspended,
        timelimit=job.limit("time_limit"),
        state=state,
        size=_controller_size(job, start is not None),
        tasks=_tasks(job, "array_task_string", "array_max_tasks") if start is None else 1,
        blocked=start is None and is_blocked(job.text("state_reason")),
        reservation=job.name("resv_name"),
        group=job.name("group_name").lower(),
    )


def _time_run(job: Fields, state: str, start: int, end: int | None) -> tuple[float, float]:
    """Elapsed and suspended. `suspend_time` is when the job was last suspended or resumed."""
    changed = job.time("suspend_time") or start
    before = min(job.seconds("pre_sus_time"), max(changed - start, 0))
    span = max((end or changed) - start, 0)
    elapsed = before if end is None or state == "SUSPENDED" else before + max(end - max(changed, start), 0)
    return float(elapsed), float(max(span - elapsed, 0))


def _size(job: Fields, path: str) -> Size:
    entries = job.raw(path) or []
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise wrong(entries, "is not a list of resources", path)
    items = []
    for entry in entries:
        kind, name = entry.get("type"), entry.get("name")
        if kind not in _COUNTED or (kind == "gres" and not str(name).lower().startswith(("gpu", "shard"))):
            continue
        count = whole(entry.get("count"))
        if count is None or (name and not re.fullmatch(r"[!-+\--<>-~]{1,200}", str(name))):
            raise wrong(entry, "is not a resource with a name and a count of 0 or more", path)
        items.append(f"{kind}/{name}={count}" if name else f"{kind}={count}")
    try:
        return parse_tres(",".join(items))
    except CellError as error:
        raise CellError(error.value, error.problem, path) from None


def _controller_size(job: Fields, started: bool) -> Size:
    """The controller knows a job's GPUs even where the site does not record them as a TRES."""
    size = job.parsed("tres_alloc_str", parse_tres) if started else Size()
    if size == Size():
        size = job.parsed("tres_req_str", parse_tres)
    if size.gpus:
        return size
    detail = job.raw("gres_detail") or []
    if not isinstance(detail, list) or not all(isinstance(node, str) for node in detail):
        raise wrong(detail, "is not a list of texts", "gres_detail")
    gres = Fields({"gres_detail": ",".join(detail)}).parsed("gres_detail", parse_gres)
    nodes = size.nodes or 1
    for path, times in (
        ("tres_per_job", 1),
        ("tres_per_node", nodes),
        ("tres_per_task", job.number("tasks") or 1),
        ("tres_per_socket", nodes * (job.number("sockets_per_node") or 1)),
    ):
        if not gres.gpus:
            gres = job.parsed(path, partial(parse_gres, nodes=times))
    return size._replace(gpus=gres.gpus, gpu_types=gres.gpu_types)


def _tasks(job: Fields, path: str, throttle_path: str) -> int:
    """The waiting tasks of an array come as ranges or as a bitmap in hexadecimal."""
    if not job.text(path):
        return 1
    count = job.parsed(path, _count_tasks)
    return min(count, job.number(throttle_path) or count)


def _count_tasks(text: str) -> int:
    if _BITMAP.fullmatch(text):
        return max(int(text, 16).bit_count(), 1)
    return array_tasks(f"_[{text}]")
