"""The only code that imports pyslurm. It runs as a program of its own, on the standard library alone.

libslurm reads SLURM_CONF once, waits as long as it likes and ends the process on many errors.
The argument is `--request=JSON`, and the last line of output is the answer. Records are rows with the
columns and the spelling of Slurm's commands, so that one parser serves both.
"""

import json
import sys
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

Row = dict[str, str]

_MOST_UNTYPED_GPUS = 8


class Inexact(Exception):
    """pyslurm would get this part wrong, so a command has to read it."""


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _row(**cells: object) -> Row:
    return {column.replace("_", "-"): _text(cell) for column, cell in cells.items()}


def _gres(counts: Mapping[str, int]) -> str:
    """pyslurm takes a type that is all digits for the count: `gpu:3090:4` comes as 3090 GPUs of no type."""
    if any(counts.get(name, 0) > _MOST_UNTYPED_GPUS for name in ("gpu", "gres/gpu")):
        raise Inexact
    return ",".join(f"{name}:{count}" for name, count in counts.items())


def _tres(tres: Any) -> str:
    if tres is None:
        return ""
    parts = (tres.cpu, tres.node, tres.billing, *tres.gres.values())
    return ",".join(f"{part.type_and_name}={part.count}" for part in parts if part is not None)


def _check_per_node(job: Any) -> None:
    """pyslurm drops a request without a count, such as `--gres=gpu:a100`.

    That matters where a job's tasks need more nodes than it asked for, since each then has that GPU.
    """
    asked = job.requested_tres
    if job.state != "PENDING" or job.gres_per_node or asked is None or asked.node is None:
        return
    if job.num_nodes > asked.node.count and any(g.count == asked.node.count for g in asked.gres.values()):
        raise Inexact


def _job(job: Any) -> Row:
    _check_per_node(job)
    tasks, throttle = job.array_tasks_waiting, job.array_tasks_parallel
    return _row(
        JobID=job.id,
        ArrayJobID=job.array_id,
        ArrayTaskID=f"{tasks}%{throttle}" if tasks and throttle else tasks,
        HetJobID=job.heterogeneous_id,
        Account=job.account,
        UserName=job.user_name,
        Partition=job.partition,
        QOS=job.qos,
        State=job.state,
        Reason=job.state_reason,
        PriorityLong=job.priority,
        SubmitTime=job.submit_time,
        EligibleTime=job.eligible_time,
        StartTime=job.start_time,
        TimeLimit=f"{job.time_limit // 60}:{job.time_limit % 60:02}:00" if job.time_limit else "UNLIMITED",
        tres_alloc=_tres(job.allocated_tres or job.requested_tres),
        tres_per_job=None,
        tres_per_node=_gres(job.gres_per_node),
        tres_per_task=_tres(job.tres_per_task),
        NumNodes=job.num_nodes or 0,
        NumTasks=job.ntasks,
    )


def queue(pyslurm: Any) -> list[Row]:
    if not hasattr(pyslurm.Job, "requested_tres"):  # before pyslurm 25.11
        raise Inexact
    return [_job(job) for job in pyslurm.Jobs.load().values()]


def nodes(pyslurm: Any) -> list[Row]:
    return [
        _row(
            NodeList=node.name,
            PartitionName=partition,
            StateComplete=node.state,
            CPUs=node.total_cpus,
            Gres=_gres(node.configured_gres),
        )
        for node in pyslurm.Nodes.load().values()
        for partition in node.partitions
    ]


def reservations(pyslurm: Any) -> list[Row]:
    return [
        _row(
            ReservationName=each.name,
            StartTime=each.start_time,
            State="ACTIVE" if each.is_active else "INACTIVE",
            Accounts=",".join(each.accounts),
            Nodes=each.nodes,
            PartitionName=each.partition,
            Flags="MAINT" if pyslurm.ReservationFlags.MAINTENANCE in each.flags else "",
            TRES=",".join(f"{name}={count}" for name, count in each.tres.items()),
        )
        for each in pyslurm.Reservations.load().values()
    ]


def counters(pyslurm: Any) -> tuple[int, int]:
    statistics = pyslurm.slurmctld.diag()
    reconfigures = statistics.rpcs_by_type.get("REQUEST_RECONFIGURE")
    return statistics.dbd_agent_queue_size, reconfigures.count if reconfigures else 0


def job_factors(pyslurm: Any) -> dict[str, int]:
    return {each.name: each.priority_job_factor or 0 for each in pyslurm.Partitions.load().values()}


def set_job_factor(pyslurm: Any, names: list[str], value: int) -> None:
    """A refusal does not keep back the other partitions."""
    refusals = []
    for name in names:
        try:
            # As text, because pyslurm takes the number 0 to mean "leave it as it is".
            pyslurm.Partition(name).modify(pyslurm.Partition(priority_job_factor=str(value)))
        except (pyslurm.RPCError, ValueError) as error:
            refusals.append(f"partition {name}: {error}")
    if refusals:
        raise pyslurm.RPCError(msg=refusals[0])


_CALLS: dict[str, Callable[..., object]] = {
    call.__name__: call for call in (queue, nodes, reservations, counters, job_factors, set_job_factor)
}


def _release(version: str) -> list[str]:
    """Slurm writes 24.05 and pyslurm 24.5."""
    return [part.lstrip("0") for part in version.split(".")[:2]]


def answer(slurm: str, call: str | None, arguments: list[Any]) -> dict[str, object]:
    """Compares releases before the import, which can end the process where they differ."""
    try:
        version = metadata.version("pyslurm")
    except metadata.PackageNotFoundError:
        return {"problem": "missing"}
    if _release(version) != _release(slurm):
        return {"problem": "mismatch", "detail": version}
    try:
        import pyslurm
    except ImportError as error:
        return {"problem": "unloadable", "detail": str(error)}
    try:
        return {"result": _CALLS[call](pyslurm, *arguments) if call else None}
    except pyslurm.RPCError as error:
        return {"problem": "refused", "detail": str(error)}
    except (Inexact, ValueError):  # such as a name that is not UTF-8, or a count like 4G
        return {"result": None}


if __name__ == "__main__":
    print(f"\n{json.dumps(answer(**json.loads(sys.argv[1].removeprefix('--request='))))}")
