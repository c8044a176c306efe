"""What slurmdbd holds: job records, associations, QOS and the caller's privilege."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from fairsteer.importers.json_fields import Fields
from fairsteer.importers.resizes import mend_resizes
from fairsteer.importers.slurm_json import job_from_json
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.schedulers.slurm.accounting import tamed_name
from fairsteer.schedulers.slurm.database import ROOT, Association, confirm_registered
from fairsteer.schedulers.slurm.rest.client import Client, Item, listed, reading
from fairsteer.schedulers.slurm.site import Caller, Privilege, Qos
from fairsteer.schedulers.slurm.tables import batches
from fairsteer.schedulers.slurm.writes import is_job_id

ASSOCIATIONS, QOS = "slurmdb/associations/", "slurmdb/qos/"
ASSOCIATION_CAPS, QOS_CAPS = "max.tres.total", "limits.max.tres.total"

_IDS_PER_QUERY = 2000  # slurmrestd reads no more than 80 kB of a request's head.
_EARLIEST, _LATEST = 1_000_000, 2**31 - 1
_WHOLE_RECORDS = ("show_duplicates", "skip_steps", "disable_truncate_usage_time")
_QOS_FLAGS = {"DENY_LIMIT": "denyonlimit", "OVERRIDE_PARTITION_QOS": "overpartqos"}
"""The flags whose names differ from sacctmgr's by more than underscores, of those that the checks use."""
_PRIVILEGES = {"Operator": Privilege.OPERATOR, "Administrator": Privilege.ADMIN}


def jobs_between(client: Client, cluster: str, start: int, end: int) -> JobTable:
    first, last = max(_EARLIEST, int(start)), min(_LATEST, int(end))
    window = [f"start_time=uts{first}", f"end_time=uts{last}"]
    return _records(client, cluster, window) if first <= last else NO_JOBS


def jobs_by_id(client: Client, cluster: str, job_ids: Collection[str]) -> JobTable:
    found = []
    for batch in batches(sorted(filter(is_job_id, job_ids)), _IDS_PER_QUERY):
        jobs = _records(client, cluster, [f"step={job_id}" for job_id in batch])
        found.append(jobs.where(jobs.among("job_id", batch)))  # An array's id also selects its other tasks.
    return JobTable.joined(found)


def _records(client: Client, cluster: str, selection: list[str]) -> JobTable:
    with reading("slurmdb/jobs/"):
        query = [f"cluster={client.cluster}", *_WHOLE_RECORDS, *selection]
        jobs = listed(client.get("slurmdb/jobs/", query, _record), "jobs")
        # As with sacct, the reason is not used: accounting keeps it long after it has passed.
        return mend_resizes(JobTable.of(job._replace(cluster=cluster, blocked=False) for job in jobs))


def _record(item: Item) -> Any:
    """Where associations are not enforced, an account is any text a user likes. It must not stop the poll."""
    if "job_id" not in item or "time" not in item:
        return item
    job = Fields(item)
    account, group = (tamed_name(job.text(key).strip()) for key in ("account", "group"))
    return job_from_json(item | {"account": account, "group": group})


def own_associations(client: Client, accounts: Sequence[str] = ()) -> list[tuple[Association, Item]]:
    """Without this option a child lists its parent's values, and restoring those would pin them there."""
    option = "without_parent_limits" if client.version == "v0.0.41" else "Exclude limits from parents"
    query = [f"cluster={client.cluster}", option, *(f"account={name}" for name in accounts)]
    items = client.items(ASSOCIATIONS, "associations", query)
    with reading(ASSOCIATIONS):
        return [(_association(Fields(item)), item) for item in items]


def read_associations(client: Client, accounts: Sequence[str] = ()) -> list[Association]:
    return [association for association, _ in own_associations(client, accounts)]


def _association(item: Fields) -> Association:
    return Association(
        id=item.needed("id", item.number),
        account=item.text("account").lower(),
        user=item.text("user"),
        partition=item.text("partition"),
        parent=item.text("parent_account").lower(),
        priority=item.number("priority"),
        fairshare=item.needed("shares_raw", item.number),
        gpu_cap=_gpu_cap(item.raw(ASSOCIATION_CAPS)),
    )


def is_gpu(limit: Item) -> bool:
    return (limit["type"], limit["name"]) == ("gres", "gpu")


def _gpu_cap(limits: list[Item]) -> int | None:
    return next((int(limit["count"]) for limit in limits if is_gpu(limit) and limit["count"] >= 0), None)


def read_granted_qos(client: Client) -> dict[str, frozenset[str]]:
    """A request of its own, because here the inherited value is the one that counts."""
    granted: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    with reading(ASSOCIATIONS):
        for item in client.items(ASSOCIATIONS, "associations", [f"cluster={client.cluster}"]):
            granted[item["account"].lower()] |= {name.lower() for name in listed(item, "qos")}
    return dict(granted)


def all_qos(client: Client) -> list[tuple[Qos, Item]]:
    items = client.items(QOS, "qos")
    with reading(QOS):
        return [(_qos(item), item) for item in items]


def _qos(item: Item) -> Qos:
    qos, factor = Fields(item), item["limits"]["factor"]
    return Qos(
        name=qos.text("name").lower(),
        priority=qos.number("priority") or 0,
        gpu_cap=_gpu_cap(qos.raw(QOS_CAPS)),
        flags=frozenset(
            _QOS_FLAGS.get(flag, flag.lower().replace("_", "")) for flag in listed(item, "flags")
        ),
        preempts=frozenset(name.lower() for name in listed(item["preempt"], "list")),
        preempt_mode=frozenset(mode.lower() for mode in listed(item["preempt"], "mode")) - {"disabled"},
        limit_factor=float(factor["number"]) if factor["set"] and not factor["infinite"] else None,
    )


def has_own_preempt_mode(qos: Item) -> bool:
    """The API has no name for WITHIN or PRIORITY, so it shows a mode whole only if none is set."""
    return bool(qos["preempt"]["mode"] != ["DISABLED"])


def read_clusters(client: Client) -> tuple[str, ...]:
    with reading("slurmdb/clusters/"):
        names = tuple(item["name"].lower() for item in client.items("slurmdb/clusters/", "clusters"))
    return confirm_registered(client.cluster, names)


def read_caller(client: Client, slurm_user: str) -> Caller:
    """`slurm_user` is the setting as scontrol prints it: `slurm(64030)`."""
    name = client.user
    if name in (ROOT, slurm_user.partition("(")[0]):
        return Caller(name, Privilege.ADMIN)
    with reading("slurmdb/user/"):
        users = client.items(f"slurmdb/user/{quote(name, safe='')}", "users")
        levels = [level for user in users for level in listed(user, "administrator_level")]
        return Caller(
            name, max((_PRIVILEGES.get(level, Privilege.NONE) for level in levels), default=Privilege.NONE)
        )
