"""Whether moving a priority could get a running job preempted."""

from collections.abc import Iterator
from typing import NamedTuple

from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Kind
from fairsteer.schedulers.slurm.checks.case import QOS_PRIORITY, Case, listed

# Slurm prints UNKNOWN in place of WITHIN or PRIORITY when one is combined with GANG or with the other.
_BY_PRIORITY = {"within", "priority", "unknown"}
_CAUSE = "lets a job preempt another because its priority is higher"


class Risk(NamedTuple):
    why: str
    cure: str


def check(case: Case) -> Iterator[Finding]:
    general = _job_priority_decides(case)
    found = []
    for lever in case.priority_levers:
        risk = general or (_qos_priority_decides(case) if lever == QOS_PRIORITY else None)
        if risk:
            found.append(finding(case, lever, risk))
    yield from found
    if case.priority_levers and not found:
        yield Finding(Level.OK, "preemption", "No priority that a lever moves decides who is preempted.")


def finding(case: Case, lever: str, risk: Risk) -> Finding:
    message = f"{risk.why}, so this lever could get running jobs stopped."
    if case.reach.accept_preemption:
        return Finding(
            Level.WARNING, "preemption", f"{message} The configuration accepts that.", risk.cure, lever
        )
    key = f"clusters.{case.site.setting('ClusterName')}.accept_preemption"
    fix = f"{risk.cure} Or, to accept the risk, set `{key}: true` in fairsteer's configuration."
    return Finding(Level.HARM, "preemption", message, fix, lever)


def _job_priority_decides(case: Case) -> Risk | None:
    site = case.site
    plugin = site.setting("PreemptType")
    if plugin in ("", "preempt/none"):
        return None
    if site.flags("PreemptMode") & _BY_PRIORITY:
        return Risk(
            f"PreemptMode={site.setting('PreemptMode')} {_CAUSE}",
            "In slurm.conf, take WITHIN and PRIORITY out of `PreemptMode`, then run `scontrol reconfigure`.",
        )
    if plugin == "preempt/qos":
        if risky := [qos for qos in site.qos.values() if qos.preempt_mode & _BY_PRIORITY]:
            commands = (
                f"`sacctmgr modify qos where name={qos.name} set "
                f"PreemptMode={','.join(sorted(qos.preempt_mode - _BY_PRIORITY)) or 'cluster'}`"
                for qos in risky
            )
            why = f"The PreemptMode of QOS {listed(qos.name for qos in risky)} {_CAUSE}"
            return Risk(why, f"Run {' and '.join(commands)}.")
    elif names := [p.name for p in site.partitions.values() if p.preempt_mode & _BY_PRIORITY]:
        return Risk(
            f"The PreemptMode of partition {listed(names)} {_CAUSE}",
            "In slurm.conf, take PRIORITY out of its `PreemptMode`, then run `scontrol reconfigure`.",
        )
    return None


def _qos_priority_decides(case: Case) -> Risk | None:
    """Among the jobs that it may preempt, Slurm takes those of the lowest QOS priority first."""
    if case.site.setting("PreemptType") != "preempt/qos":
        return None
    ours = case.names(QOS_PRIORITY, Kind.QOS)
    victims = {name for qos in case.site.qos.values() for name in qos.preempts & ours}
    if not victims:
        return None
    why = f"Jobs of QOS {listed(victims)} can be preempted, and QOS priority decides whose go first"
    return Risk(why, "Use the lever account_priority or job_site_factor in place of qos_priority.")
