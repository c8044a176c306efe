"""Whether what a lever writes reaches jobs' priorities, and counts for enough there."""

from collections.abc import Iterable, Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, amount
from fairsteer.schedulers.slurm.checks.case import (
    ACCOUNT_PRIORITY,
    CLASS_PRIORITY,
    FAIRSHARE,
    JOB_SITE_FACTOR,
    PARTITION_PRIORITY,
    QOS_PRIORITY,
    WORKFLOW_DEADLINES,
    Case,
    in_slurm_conf,
    listed,
)
from fairsteer.schedulers.slurm.tables import items, tres_counts

_WEIGHTS = {
    ACCOUNT_PRIORITY: "PriorityWeightAssoc",
    FAIRSHARE: "PriorityWeightFairShare",
    QOS_PRIORITY: "PriorityWeightQOS",
    PARTITION_PRIORITY: "PriorityWeightPartition",
}
_UNSCALED_BY = {
    "PriorityWeightAssoc": "no_normal_assoc",
    "PriorityWeightQOS": "no_normal_qos",
    "PriorityWeightPartition": "no_normal_part",
}
_LARGEST_ADVICE = 10**9  # A job's priority has 32 bits.


def check(case: Case) -> Iterator[Finding]:
    if not case.priority_levers:
        return
    if not case.site.multifactor:
        message = f"{case.site.setting('PriorityType')} orders jobs by age alone, whatever a lever sets."
        fix = in_slurm_conf("PriorityType=priority/multifactor", restart=True)
        yield from (Finding(Level.NO_EFFECT, "priority-type", message, fix, n) for n in case.priority_levers)
        return
    rivals = _rivals(case)
    for lever in case.priority_levers:
        if lever not in (WORKFLOW_DEADLINES, CLASS_PRIORITY):  # Neither has to outweigh the rest.
            yield _weight(case, lever, rivals)
    yield from _site_factor_plugin(case)
    yield from _increase_only(case)
    yield from _tiers(case)


def _weight(case: Case, lever: str, rivals: dict[str, float]) -> Finding:
    top = case.reach.top.get(lever, 1)
    others = sum(rivals.values())
    advice = min(_LARGEST_ADVICE, max(10_000, round(10 * others)))
    if lever == JOB_SITE_FACTOR:
        name, points = "The largest site factor", top
        key = f"clusters.{case.site.setting('ClusterName')}.levers.{lever}.top"
        fix = f"In fairsteer's configuration, set `{key}: {advice}`."
    else:
        name = _WEIGHTS[lever]
        scale = max(1, top) if _unscaled(case, name) else 1
        points = _setting(case, name) * scale
        fix = in_slurm_conf(f"{name}={max(1, advice // scale)}")
    if points == 0:
        message = f"{name} is 0, so what this lever sets adds nothing to any job's priority."
        return Finding(Level.NO_EFFECT, "priority-weight", message, fix, lever)
    message = f"{name} gives this lever {points} points of a job's priority"
    if points < others:
        message += f", but {listed(rivals)} can add up to {others:.0f} and overrule it."
        return Finding(Level.WARNING, "priority-weight", message, fix, lever)
    return Finding(Level.OK, "priority-weight", f"{message}; all else gives up to {others:.0f}.", lever=lever)


def _setting(case: Case, name: str) -> int:
    return int(case.site.setting(name) or 0)


def _unscaled(case: Case, weight: str) -> bool:
    """Whether Slurm multiplies the weight by the value itself, not by its fraction of the largest."""
    return bool(case.site.flags("PriorityFlags") & {"no_normal_all", _UNSCALED_BY.get(weight)})


def _rivals(case: Case) -> dict[str, float]:
    """By how many points each factor that no lever moves can set two jobs apart."""
    site = case.site
    granted = frozenset().union(*site.granted_qos.values())
    on_accounts = (
        amount(value)
        for knob, value in case.snapshot.values.items()
        if knob.field is Field.PRIORITY and knob.kind in (Kind.ACCOUNT, Kind.ASSOCIATION)
    )
    factors = {
        "PriorityWeightAssoc": on_accounts,
        "PriorityWeightQOS": (qos.priority for qos in site.qos.values() if qos.name in granted),
        "PriorityWeightPartition": (p.job_factor for p in site.partitions.values() if case.in_scope(p)),
    }
    points = {name: _setting(case, name) * _spread(case, name, values) for name, values in factors.items()}
    for name in ("PriorityWeightAge", "PriorityWeightFairShare", "PriorityWeightJobSize"):
        points[name] = _setting(case, name)
    tres = tres_counts(site.setting("PriorityWeightTRES")).values()
    points["PriorityWeightTRES"] = sum(float(weight) for weight in tres if weight.isdecimal())
    ours = {_WEIGHTS.get(lever) for lever in case.priority_levers}
    return {name: value for name, value in points.items() if value and name not in ours}


def _spread(case: Case, weight: str, values: Iterable[int]) -> float:
    distinct = set(values)
    if len(distinct) < 2:
        return 0.0
    return (max(distinct) - min(distinct)) / (1 if _unscaled(case, weight) else max(distinct))


def _site_factor_plugin(case: Case) -> Iterator[Finding]:
    plugin = case.site.setting("PrioritySiteFactorPlugin")
    if case.uses(JOB_SITE_FACTOR) and plugin.removeprefix("site_factor/") not in ("", "none"):
        yield Finding(
            Level.NO_EFFECT,
            "site-factor-plugin",
            f"The plugin {plugin} sets jobs' site factors itself, and would overwrite this lever's.",
            "Use another lever, or remove `PrioritySiteFactorPlugin` from slurm.conf and restart slurmctld.",
            JOB_SITE_FACTOR,
        )


def _increase_only(case: Case) -> Iterator[Finding]:
    flags = items(case.site.setting("PriorityFlags"))
    if "INCR_ONLY" not in flags:
        return
    message = "With INCR_ONLY a waiting job's priority never falls, so a domain stays ahead after its turn."
    fix = in_slurm_conf("PriorityFlags=" + ",".join(flag for flag in flags if flag != "INCR_ONLY"))
    for lever in case.priority_levers:
        if lever not in (JOB_SITE_FACTOR, WORKFLOW_DEADLINES):  # Updating a job sets its priority afresh.
            yield Finding(Level.WARNING, "priority-only-rises", message, fix, lever)


def _tiers(case: Case) -> Iterator[Finding]:
    """Where partitions share nodes, the higher tier goes first whatever the jobs' priorities."""
    partitions = case.site.partitions
    in_scope = {name for name, partition in partitions.items() if case.in_scope(partition)}
    for lever in case.priority_levers:
        steered = case.names(lever, Kind.PARTITION) & set(partitions) or in_scope
        groups = {frozenset(steered.intersection(node.partitions)) for node in case.snapshot.nodes}
        uneven = {name for g in groups if len({partitions[n].tier for n in g}) > 1 for name in g}
        if not uneven:
            continue
        tiers = [partitions[name].tier for name in steered]
        hopeless = lever == PARTITION_PRIORITY and len(set(tiers)) == len(tiers)
        yield Finding(
            Level.NO_EFFECT if hopeless else Level.WARNING,
            "priority-tier",
            f"Partitions {listed(uneven)} share nodes but differ in PriorityTier. Slurm serves the higher "
            "tier first, whatever priority this lever gives.",
            f"In slurm.conf, give each `PriorityTier={min(partitions[n].tier for n in uneven)}`, then "
            "run `scontrol reconfigure`. If the tiers are meant, take the others out of the policy's scope.",
            lever,
        )
