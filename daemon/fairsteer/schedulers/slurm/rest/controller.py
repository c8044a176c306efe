"""What slurmctld holds. Replies become the rows that the commands print, so that one parser judges both."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fairsteer.importers.json_fields import Fields
from fairsteer.model.cluster import Node, QueuedJob, Standing
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.controller import Counters, parse_partition
from fairsteer.schedulers.slurm.nodes import parse_nodes
from fairsteer.schedulers.slurm.queue import parse_queue
from fairsteer.schedulers.slurm.reservations import reservation_records
from fairsteer.schedulers.slurm.rest.client import Client, Item, listed, reading
from fairsteer.schedulers.slurm.site import Partition
from fairsteer.schedulers.slurm.tables import Row

_EVERYTHING_HERE = ("flags=ALL", "flags=LOCAL")
"""Hidden partitions too, and no other cluster of a federation."""
_STATE_FLAGS = (
    *("COMPLETING", "STAGE_OUT", "CONFIGURING", "EXPEDITING", "RESIZING", "REQUEUED", "REQUEUE_FED"),
    *("REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED", "REVOKED", "RESV_DEL_HOLD", "SIGNALING"),
)
"""squeue prints the first of these that a job has, in place of its base state."""
_JOB_TEXTS = {
    "Account": "account",
    "UserName": "user_name",
    "Partition": "partition",
    "QOS": "qos",
    **{f"tres-per-{each}": f"tres_per_{each}" for each in ("job", "node", "task")},
}
_JOB_NUMBERS = {
    "JobID": "job_id",
    "ArrayJobID": "array_job_id",
    "HetJobID": "het_job_id",
    "PriorityLong": "priority",
    "SubmitTime": "submit_time",
    "EligibleTime": "eligible_time",
    "StartTime": "start_time",
    "NumNodes": "node_count",
    "NumTasks": "tasks",
}
_PARTITION = {
    "PartitionName": "name",
    "PriorityJobFactor": "priority.job_factor",
    "PriorityTier": "priority.tier",
    "QoS": "qos.assigned",
    "AllowQos": "qos.allowed",
    "DenyQos": "qos.deny",
    "TotalNodes": "nodes.total",
    "TRESBillingWeights": "tres.billing_weights",
    "TRES": "tres.configured",
}


class Queue(NamedTuple):
    jobs: tuple[QueuedJob, ...]
    points: Mapping[str, int]
    """What `Nice` adds to each job's priority, by its id."""

    def values(self) -> dict[Knob, Value]:
        """A write reaches all tasks or components of a handle, so one whose parts differ has no value."""
        seen: defaultdict[Knob, set[int]] = defaultdict(set)
        for job in self.jobs:
            if job.standing is not Standing.RUNNING:
                seen[Knob(Kind.JOB, job.handle, Field.SITE_FACTOR)].add(self.points[job.job_id])
        return {knob: points.pop() for knob, points in seen.items() if len(points) == 1}


def read_queue(client: Client) -> Queue:
    with reading("slurm/jobs/"):
        rows = listed(client.get("slurm/jobs/", _EVERYTHING_HERE, _job_row), "jobs")
        return Queue(parse_queue(rows), {row["JobID"]: -int(row["Nice"]) for row in rows})


def _job_row(item: Item) -> Any:
    if "job_state" not in item:
        return item
    job, states = Fields(item), listed(item, "job_state")
    minutes = job.number("time_limit")
    row = {column: job.text(key).strip() for column, key in _JOB_TEXTS.items()}
    row |= {column: str(job.number(key) or "") for column, key in _JOB_NUMBERS.items()}
    return row | {
        "State": next((flag for flag in _STATE_FLAGS if flag in states), "".join(states[:1])),
        "Reason": job.text("state_description") or job.text("state_reason"),
        "PriorityLong": row["PriorityLong"] or "0",
        "ArrayTaskID": _array_tasks(job),
        "TimeLimit": "UNLIMITED" if minutes is None else f"{minutes // 60}:{minutes % 60:02}:00",
        "tres-alloc": job.text("tres_alloc_str") or job.text("tres_req_str"),
        "Nice": item["nice"],
    }


def _array_tasks(job: Fields) -> str:
    """Unless it runs with SLURM_BITSTR_LEN=0, slurmrestd cuts a long list short, and its throttle off."""
    tasks = job.text("array_task_string").partition("%")[0]
    throttle = tasks and job.number("array_max_tasks")
    return f"{tasks}%{throttle}" if throttle else tasks


def read_partitions(client: Client) -> dict[str, Partition]:
    items = client.items("slurm/partitions/", "partitions", _EVERYTHING_HERE)
    with reading("slurm/partitions/"):
        found = (parse_partition(_partition_row(Fields(item))) for item in items)
        return {partition.name: partition for partition in found}


def _partition_row(partition: Fields) -> Row:
    values = {column: partition.raw(path) for column, path in _PARTITION.items()}
    return {column: str(value) for column, value in values.items() if value is not None}


def read_nodes(client: Client, partitions: Mapping[str, Partition]) -> tuple[Node, ...]:
    items = client.items("slurm/nodes/", "nodes", _EVERYTHING_HERE)
    with reading("slurm/nodes/"):
        rows = (
            {
                "NodeList": node["name"],
                "PartitionName": partition,
                "StateComplete": "+".join(listed(node, "state")),
                "CPUs": str(node["cpus"]),
                "Gres": node["gres"],
            }
            for node in items
            for partition in listed(node, "partitions")
        )
        return parse_nodes(rows, partitions)


def read_reservations(client: Client, cluster: str, nodes: Iterable[Node], now: int) -> tuple[Job, ...]:
    items = client.items("slurm/reservations/", "reservations")
    with reading("slurm/reservations/"):
        return reservation_records((_reservation_row(item, now) for item in items), cluster, nodes, now)


def _reservation_row(item: Item, now: int) -> Row:
    reservation = Fields(item)
    start, end = reservation.needed("start_time", reservation.number), reservation.number("end_time")
    return {
        "ReservationName": reservation.text("name"),
        "State": "ACTIVE" if start <= now <= (end or now) else "INACTIVE",
        "StartTime": str(start),
        "Accounts": reservation.text("accounts"),
        "Nodes": reservation.text("node_list"),
        "PartitionName": reservation.text("partition"),
        "Flags": ",".join(listed(item, "flags")),
        "TRES": reservation.text("tres"),
    }


def read_counters(client: Client) -> Counters:
    with reading("slurm/diag/"):
        statistics = client.get("slurm/diag/")["statistics"]
        return Counters(int(statistics["dbd_agent_queue_size"]), 0, Fields(statistics).number("req_time"))
