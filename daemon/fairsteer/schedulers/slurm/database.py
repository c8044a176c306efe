"""What slurmdbd holds apart from jobs: associations, QOS and the caller's privilege."""

import pwd
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from os import geteuid
from typing import NamedTuple

from fairsteer.errors import SchedulerError
from fairsteer.model.knobs import SHARE_OF_PARENT, Field, Kind, Knob, Value
from fairsteer.schedulers.slurm.runner import Runner
from fairsteer.schedulers.slurm.site import Caller, Privilege, Qos, words
from fairsteer.schedulers.slurm.tables import (
    Row,
    piped_cells,
    piped_rows,
    settings,
    tres_counts,
    understanding,
)

ROOT = "root"
GPU = "gres/gpu"

_ASSOCIATION = ("ID", "Account", "User", "Partition", "ParentName", "Priority", "Fairshare", "GrpTRES")
_QOS = ("Name", "Priority", "GrpTRES", "Flags", "Preempt", "PreemptMode", "LimitFactor")
_REMEMBERED = 200_000
"""Nearly all associations read the same from one cycle to the next."""
_PRIVILEGES = {"Operator": Privilege.OPERATOR, "Administrator": Privilege.ADMIN}


class Association(NamedTuple):
    """An account's own association, or one of a user's, with only what is set on it."""

    id: int
    account: str
    user: str
    partition: str
    parent: str
    priority: int | None
    fairshare: int | None
    gpu_cap: int | None

    @property
    def name(self) -> str:
        return f"{self.account}/{self.user}/{self.partition}" if self.user else self.account


def _listing(runner: Runner, entity: str, columns: Sequence[str], *options: str) -> str:
    return runner.ask("sacctmgr", "-n", "-P", "show", entity, *options, "format=" + ",".join(columns))


def _show(runner: Runner, entity: str, columns: Sequence[str], *options: str) -> list[Row]:
    text = _listing(runner, entity, columns, *options)
    with understanding(f"sacctmgr show {entity}"):
        return list(piped_rows(text, columns))


def reservation_names(runner: Runner, cluster: str, since: int) -> dict[str, str]:
    """By id, of the reservations that have been in force at some time from `since` on."""
    text = _listing(runner, "reservation", ("ID", "Name"), f"clusters={cluster}", f"start=uts{since}")
    return {number: name for number, _, name in (line.partition("|") for line in text.split("\n")) if name}


def read_associations(runner: Runner, cluster: str, accounts: Sequence[str] = ()) -> list[Association]:
    """By default, of every account."""
    only = [f"cluster={cluster}", *(["account=" + ",".join(accounts)] if accounts else [])]
    # Without woplimits a child lists its parent's priority, and restoring that would pin it there.
    text = _listing(runner, "association", _ASSOCIATION, "woplimits", "where", *only)
    with understanding("sacctmgr show association"):
        found = [_association(line) for line in text.split("\n") if line]
        if len({association[1:4] for association in found}) < len(found):
            raise ValueError("an association is listed twice")
    return found


@lru_cache(maxsize=_REMEMBERED)
def _association(line: str) -> Association:
    number, account, user, partition, parent, priority, fairshare, limits = piped_cells(line, _ASSOCIATION)
    share = SHARE_OF_PARENT if fairshare == "parent" else _number(fairshare)
    cap = _gpu_cap(limits) if limits else None
    return Association(
        int(number), account.lower(), user, partition, parent.lower(), _number(priority), share, cap
    )


def _number(text: str) -> int | None:
    return int(text) if text else None


def _gpu_cap(limits: str) -> int | None:
    return _number(tres_counts(limits).get(GPU, ""))


def account_tree(associations: Iterable[Association]) -> dict[str, str]:
    return {a.account: a.parent or ROOT for a in associations if not a.user and a.account != ROOT}


def heirs(associations: Sequence[Association], accounts: Iterable[str]) -> list[str]:
    """The accounts below `accounts` that have users and take their priority from them."""
    unset_children = defaultdict(list)
    for association in associations:
        if not association.user and association.priority is None:
            unset_children[association.parent].append(association.account)
    found, waiting = [], list(accounts)
    while waiting:
        children = unset_children.pop(waiting.pop(), [])
        found += children
        waiting += children
    with_users = {association.account for association in associations if association.user}
    return sorted(with_users.intersection(found))


def association_values(associations: Iterable[Association]) -> dict[Knob, Value]:
    return dict(chain.from_iterable(map(_values, associations)))


@lru_cache(maxsize=_REMEMBERED)
def _values(association: Association) -> tuple[tuple[Knob, Value], ...]:
    if association.user:
        return ((Knob(Kind.ASSOCIATION, association.name, Field.PRIORITY), association.priority),)
    fields = {
        Field.PRIORITY: association.priority,
        Field.FAIRSHARE: association.fairshare,
        Field.GPU_CAP: association.gpu_cap,
    }
    knobs = ((Knob(Kind.ACCOUNT, association.name, field), value) for field, value in fields.items())
    return tuple(knobs) if association.name != ROOT else ()


def read_granted_qos(runner: Runner, cluster: str) -> dict[str, frozenset[str]]:
    """A query of its own, because here the inherited value is the one that counts."""
    granted: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    columns = ("Account", "QOS")
    text = _listing(runner, "association", columns, "where", f"cluster={cluster}")
    with understanding("sacctmgr show association"):
        for line in set(text.split("\n")) - {""}:
            account, qos = piped_cells(line, columns)
            granted[account.lower()] |= words(qos)
    return dict(granted)


def read_default_qos(runner: Runner, cluster: str) -> frozenset[str]:
    """A job that names no QOS gets its association's default, else its only one, else `normal`."""
    defaults = set()
    columns = ("User", "DefaultQOS", "QOS")
    text = _listing(runner, "association", columns, "where", f"cluster={cluster}")
    with understanding("sacctmgr show association"):
        for line in set(text.split("\n")) - {""}:
            user, default, granted = piped_cells(line, columns)
            if user:
                defaults.add((default or (granted if len(words(granted)) == 1 else "normal")).lower())
    return frozenset(defaults)


def read_qos(runner: Runner) -> dict[str, Qos]:
    rows = _show(runner, "qos", _QOS)
    with understanding("sacctmgr show qos"):
        return {qos.name: qos for qos in map(_qos, rows)}


def _qos(row: Row) -> Qos:
    return Qos(
        name=row["Name"].lower(),
        priority=int(row["Priority"] or 0),
        gpu_cap=_gpu_cap(row["GrpTRES"]),
        flags=words(row["Flags"]),
        preempts=words(row["Preempt"]),
        preempt_mode=words(row["PreemptMode"]) - {"cluster"},
        limit_factor=float(row["LimitFactor"]) if row["LimitFactor"] else None,
    )


def qos_values(all_qos: Mapping[str, Qos]) -> dict[Knob, Value]:
    values: dict[Knob, Value] = {}
    for name, qos in all_qos.items():
        values[Knob(Kind.QOS, name, Field.PRIORITY)] = qos.priority
        values[Knob(Kind.QOS, name, Field.GPU_CAP)] = qos.gpu_cap
    return values


def read_clusters(runner: Runner, cluster: str) -> tuple[str, ...]:
    """Every cluster in the database."""
    names = tuple(row["Cluster"].lower() for row in _show(runner, "cluster", ("Cluster",)))
    return confirm_registered(cluster, names)


def confirm_registered(cluster: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """Queries about a cluster that the database lacks would just come back empty."""
    if cluster.lower() not in names:
        raise SchedulerError(
            f"Slurm's accounting database has no cluster {cluster!r}. It has: {', '.join(names) or 'none'}."
        )
    return names


def read_caller(runner: Runner, slurm_user: str) -> Caller:
    """`slurm_user` is the setting as scontrol prints it: `slurm(64030)`."""
    uid = geteuid()
    try:
        name = pwd.getpwuid(uid).pw_name
    except KeyError:
        name = str(uid)
    if uid == 0 or slurm_user.endswith(f"({uid})"):
        return Caller(name, Privilege.ADMIN)
    rows = _show(runner, "user", ("AdminLevel", "Coordinators"), "withcoord", "where", f"name={name}")
    row = rows[0] if rows else {"AdminLevel": "None", "Coordinators": ""}
    if row["AdminLevel"] in _PRIVILEGES:
        return Caller(name, _PRIVILEGES[row["AdminLevel"]])
    # The answer has slurm.conf's settings first, then those of slurmdbd.conf.
    database = runner.ask("sacctmgr", "show", "configuration").rpartition("SlurmDBD configuration")[2]
    hidden = words(settings(database).get("PrivateData", "")) - {"none"}
    return Caller(name, Privilege.NONE, words(row["Coordinators"]), hidden)
