"""Whether a GPU cap would hold, and would do no more than make its own domain's jobs wait."""

from collections.abc import Iterator
from typing import NamedTuple

from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind
from fairsteer.schedulers.slurm.checks.case import GPU_CAPS, Case, in_slurm_conf, listed
from fairsteer.schedulers.slurm.database import GPU
from fairsteer.schedulers.slurm.site import Partition, Qos
from fairsteer.schedulers.slurm.tables import items


class _Route(NamedTuple):
    """One way in which a capped job can get GPUs."""

    partition: Partition
    qos: Qos
    partition_qos: Qos | None

    @property
    def both(self) -> list[Qos]:
        return [self.qos, self.partition_qos] if self.partition_qos else [self.qos]


def check(case: Case) -> Iterator[Finding]:
    if not case.uses(GPU_CAPS):
        return
    ours = case.names(GPU_CAPS, Kind.QOS)
    by_account = _routes(case, _qos_of_capped_accounts(case))
    by_qos = [r for r in _routes(case, set(case.site.qos)) if any(qos.name in ours for qos in r.both)]
    found = [
        *_enforced(case),
        *_deny_on_limit(by_account + by_qos),
        *_limit_stops_queue(case),
        *_account_caps_overridden(case, by_account),
        *_qos_caps_overridden(case, by_qos),
        *_limit_factor(by_account),
        *_site_caps_overridden(case),
    ]
    yield from found
    if not found:
        yield Finding(
            Level.OK, "caps", "Slurm enforces GPU caps, and a job over one just waits.", lever=GPU_CAPS
        )


def _qos_of_capped_accounts(case: Case) -> set[str]:
    capped = case.names(GPU_CAPS, Kind.ACCOUNT)
    if not capped:
        return set()
    if "qos" not in case.site.flags("AccountingStorageEnforce"):
        return set(case.site.qos)  # Anybody may ask for any QOS.
    below = {name for name in case.snapshot.accounts if capped.intersection(case.lineage(name))}
    granted = {qos for name in below for qos in case.site.granted_qos.get(name, ())}
    # A job keeps a QOS that an operator gave it, or that its account has since lost.
    return granted | {job.qos for job in case.snapshot.queue if job.account in below}


def _routes(case: Case, usable: set[str]) -> list[_Route]:
    return [
        _Route(partition, qos, case.site.qos.get(partition.qos))
        for partition in case.gpu_partitions
        for qos in case.site.qos.values()
        if qos.name in usable and partition.admits(qos.name)
    ]


def _modify(names: set[str], setting: str) -> str:
    return (
        f"Run `sacctmgr modify qos where name={','.join(sorted(names))} set {setting}`, or drop this lever."
    )


def _enforced(case: Case) -> Iterator[Finding]:
    flags = case.site.flags("AccountingStorageEnforce") - {"none"}
    if not flags & {"limits", "safe"}:
        wanted = ",".join(sorted(flags | {"associations", "limits"}))
        yield Finding(
            Level.NO_EFFECT,
            "limits-enforced",
            "Slurm enforces no limits on this cluster, so it would ignore a cap.",
            in_slurm_conf(f"AccountingStorageEnforce={wanted}", restart=True)
            + " Every user then needs an association, and the site's other limits come into force.",
            GPU_CAPS,
        )


def _deny_on_limit(routes: list[_Route]) -> Iterator[Finding]:
    if names := {qos.name for route in routes for qos in route.both if "denyonlimit" in qos.flags}:
        message = (
            f"QOS {listed(names)} has DenyOnLimit: a job larger than a cap would be refused, not queued."
        )
        yield Finding(Level.HARM, "deny-on-limit", message, _modify(names, "Flags-=DenyOnLimit"), GPU_CAPS)


def _limit_stops_queue(case: Case) -> Iterator[Finding]:
    if "assoc_limit_stop" in case.site.flags("SchedulerParameters"):
        rest = (p for p in items(case.site.setting("SchedulerParameters")) if p.lower() != "assoc_limit_stop")
        yield Finding(
            Level.HARM,
            "assoc-limit-stop",
            "With assoc_limit_stop, one job that waits on a cap holds up the rest of its partition.",
            in_slurm_conf("SchedulerParameters=" + ",".join(rest)),
            GPU_CAPS,
        )


def _account_caps_overridden(case: Case, routes: list[_Route]) -> Iterator[Finding]:
    """Where either QOS limits GPUs, Slurm does not look at the account's limit, even a tighter one.

    A cap of our own on a QOS comes and goes, so it makes this a doubt, never a certainty.
    """
    ours = case.names(GPU_CAPS, Kind.QOS)
    limited = [
        {qos.name for qos in route.both if qos.gpu_cap is not None or qos.name in ours}
        for route in routes
        if case.in_scope(route.partition)
    ]
    if names := set().union(*limited):
        always = all(each - ours for each in limited) and not ours
        yield Finding(
            Level.NO_EFFECT if always else Level.WARNING,
            "cap-overridden",
            f"QOS {listed(names)} limits GPUs, and Slurm ignores an account's cap for jobs under such a QOS. "
            + ("That is every job in scope." if always else "Those jobs can go past the cap."),
            _modify(names, f"GrpTRES={GPU}=-1"),
            GPU_CAPS,
        )


def _qos_caps_overridden(case: Case, routes: list[_Route]) -> Iterator[Finding]:
    """The partition's QOS comes before the job's, unless the job's has OverPartQOS."""
    ours = case.names(GPU_CAPS, Kind.QOS)
    in_scope = [route for route in routes if case.in_scope(route.partition)]
    firsts = [route.both[0 if "overpartqos" in route.qos.flags else -1] for route in in_scope]
    overriding = [qos.name for qos in firsts if qos.name not in ours and qos.gpu_cap is not None]
    if overriding:
        always = len(overriding) == len(firsts) and not case.names(GPU_CAPS, Kind.ACCOUNT)
        yield Finding(
            Level.NO_EFFECT if always else Level.WARNING,
            "cap-overridden",
            f"QOS {listed(overriding)} limits GPUs and comes first, so Slurm ignores the cap on a domain's "
            "QOS for jobs under both.",
            _modify(set(overriding), f"GrpTRES={GPU}=-1"),
            GPU_CAPS,
        )


def _limit_factor(routes: list[_Route]) -> Iterator[Finding]:
    if names := {qos.name for route in routes for qos in route.both if qos.limit_factor not in (None, 0, 1)}:
        message = (
            f"QOS {listed(names)} has a LimitFactor, by which Slurm multiplies an account's cap for its jobs."
        )
        yield Finding(Level.WARNING, "limit-factor", message, _modify(names, "LimitFactor=-1"), GPU_CAPS)


def _site_caps_overridden(case: Case) -> Iterator[Finding]:
    """The same rule the other way round: our cap on a QOS lifts the site's limits on accounts."""
    ours = case.names(GPU_CAPS, Kind.QOS)
    limited = {
        knob.name
        for knob, value in case.snapshot.values.items()
        if knob.field is Field.GPU_CAP and knob.kind is Kind.ACCOUNT and value is not None
    } - case.names(GPU_CAPS, Kind.ACCOUNT)
    if ours and limited:
        yield Finding(
            Level.HARM,
            "cap-lifts-limit",
            f"While QOS {listed(ours)} has a cap, Slurm ignores the site's GPU limit on account "
            f"{listed(limited)} for jobs of that QOS.",
            "Match these domains by account in the policy, so that caps go on accounts, or drop this lever.",
            GPU_CAPS,
        )
