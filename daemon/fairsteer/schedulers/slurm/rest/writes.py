"""The only requests that change Slurm.

A POST creates what it does not find, and resets some of the fields that it leaves out. Each body here
is therefore one that Slurm can apply as a change but not as an addition, and spells out "no change" for
those fields.
"""

from collections.abc import Collection, Sequence
from typing import Any

from fairsteer.errors import SchedulerError
from fairsteer.importers.json_fields import Fields
from fairsteer.model.cluster import Standing
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.schedulers.slurm.database import Association, heirs
from fairsteer.schedulers.slurm.family import Family, selection
from fairsteer.schedulers.slurm.rest import controller, database
from fairsteer.schedulers.slurm.rest.client import Client, Item, Refused, reading
from fairsteer.schedulers.slurm.writes import CLEAR, JOB_IS_GONE, is_plain_name

_LIMIT_LISTS = (
    *(database.ASSOCIATION_CAPS, "max.tres.group.minutes", "max.tres.group.active"),
    *("max.tres.minutes.total", "max.tres.minutes.per.job", "max.tres.per.job", "max.tres.per.node"),
)
"""An association loses every limit in these lists that a POST does not repeat."""
_NO_ACCOUNT = "/"
_BATCH = 100


def write_associations(client: Client, knobs: Sequence[Knob], number: int, family: Family) -> None:
    """Sets those that still exist: a user who has left must not keep the others from being restored."""
    kind, _, field = knobs[0]
    names = {knob.name.lower() if kind is Kind.ACCOUNT else knob.name for knob in knobs}
    remind = family.to_remind(names) if (kind, field) == (Kind.ACCOUNT, Field.PRIORITY) else set()
    listing = database.own_associations(client, selection(None if remind is None else names | remind))
    chosen = [pair for pair in listing if pair[0].name in names]
    if not chosen:
        raise SchedulerError(f"Cluster {client.cluster} has no {kind} {knobs[0].name}.")
    _post_associations(client, chosen, field, number)
    if remind != set():
        below = set(filter(is_plain_name, heirs([association for association, _ in listing], names))) - names
        _post_associations(client, [pair for pair in listing if pair[0].name in below], field, CLEAR)


def _post_associations(
    client: Client, chosen: list[tuple[Association, Item]], field: Field, number: int
) -> None:
    with reading(database.ASSOCIATIONS):
        bodies = [_association_body(item, field, number) for _, item in chosen]
    for first in range(0, len(bodies), _BATCH):
        client.post(database.ASSOCIATIONS, {"associations": bodies[first : first + _BATCH]})


def _association_body(own: Item, field: Field, number: int) -> Item:
    # Without an empty list of QOS, the inherited list would become the association's own.
    body: Item = {key: own[key] for key in ("cluster", "account", "user", "partition")} | {"qos": []}
    # An addition needs a parent that exists. An empty user makes an account its own parent, and a change
    # ignores a user's parent. So neither comes back if it was deleted a moment ago.
    if own["user"]:
        body["parent_account"] = _NO_ACCOUNT
    limits = {path: list(Fields(own).raw(path)) for path in _LIMIT_LISTS}
    if field is Field.GPU_CAP:
        others = [limit for limit in limits[database.ASSOCIATION_CAPS] if not database.is_gpu(limit)]
        limits[database.ASSOCIATION_CAPS] = others if number == CLEAR else [*others, _gpus(number)]
    elif field is Field.FAIRSHARE:
        body["shares_raw"] = 1 if number == CLEAR else number
    else:
        body["priority"] = {"set": number != CLEAR, "infinite": number == CLEAR, "number": max(number, 0)}
    for path, entries in limits.items():
        _put(body, path, entries)
    return body


def write_qos(client: Client, knobs: Sequence[Knob], number: int) -> None:
    names = {knob.name.lower() for knob in knobs}
    chosen = [item for qos, item in database.all_qos(client) if qos.name in names]
    if not chosen:
        raise SchedulerError(f"Slurm has no QOS {knobs[0].name}.")
    safe = [item for item in chosen if not database.has_own_preempt_mode(item)]
    if safe:
        client.post(database.QOS, {"qos": [_qos_body(item, knobs[0].field, number) for item in safe]})
    if unsafe := [item["name"] for item in chosen if item not in safe]:
        raise SchedulerError(
            f"Refused to change QOS {', '.join(unsafe)}: slurmrestd would reset its PreemptMode. "
            "Use `via: commands`."
        )


def _qos_body(qos: Item, field: Field, number: int) -> Item:
    """An id without a name cannot add a QOS. Limits that are left out stay, but flags only with NOT_SET."""
    body: Item = {"id": qos["id"], "flags": ["NOT_SET"]}
    if field is Field.GPU_CAP:
        _put(body, database.QOS_CAPS, [_gpus(number)])
    else:
        body["priority"] = {"set": True, "infinite": False, "number": number}
    return body


def write_nice(client: Client, handles: Collection[str], points: int) -> None:
    """Unlike scontrol, a request reaches only one part of an array or of a heterogeneous job.

    A part that runs is only ever cleared, lest it be requeued with its points. A refusal does not keep
    back the other jobs; no answer at all does.
    """
    queue, refusals = controller.read_queue(client), []
    for job in queue.jobs:
        due = job.handle in handles and queue.points[job.job_id] != points
        if not due or (points and job.standing is Standing.RUNNING):
            continue
        try:
            client.post(f"slurm/job/{job.job_id}", {"nice": -points})
        except Refused as refusal:
            if not all(map(JOB_IS_GONE.search, refusal.complaints)):
                refusals.append(refusal)
    if refusals:
        raise refusals[0]


def _gpus(count: int) -> Item:
    return {"type": "gres", "name": "gpu", "count": count}


def _put(body: Item, path: str, value: Any) -> None:
    *parents, key = path.split(".")
    for parent in parents:
        body = body.setdefault(parent, {})
    body[key] = value
