"""Findings for what the API cannot show or cannot write safely. None of it is guessed at."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Kind
from fairsteer.model.loans import LOANS
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.checks import access, inspect_site, preemption
from fairsteer.schedulers.slurm.checks.case import JOB_SITE_FACTOR, PARTITION_PRIORITY, Case, listed
from fairsteer.schedulers.slurm.site import Privilege, Site

_USE_COMMANDS = "Use another lever, or `via: commands`."


@dataclass(frozen=True)
class RestSite(Site):
    config_problem: str = ""
    qos_with_preempt_mode: frozenset[str] = frozenset()


def inspect_rest(snapshot: Snapshot, reach: Reach, *, nice: bool) -> list[Finding]:
    site = snapshot.site
    if not isinstance(site, RestSite):
        return inspect_site(snapshot, reach)
    case = Case(site, snapshot, reach)
    gaps = [*_private_data(case), *_unwritable(case, site, nice)]
    if site.config_problem:
        return [*access.check(case), *gaps, _no_config(case, site.config_problem)]
    doubts = list(_hidden_preemption(case, site))
    found = [
        finding
        for finding in inspect_site(snapshot, reach)
        if not (doubts and (finding.check, finding.level) == ("preemption", Level.OK))
        and finding.check != "site-factor-plugin"  # It does not touch Nice.
    ]
    return found + gaps + doubts


def _no_config(case: Case, problem: str) -> Finding:
    return Finding(
        Level.BROKEN if case.reach.knobs else Level.WARNING,
        "rest-config",
        f"{problem} Without them, fairsteer cannot tell whether GPUs are recorded or a lever is safe.",
        "Run `scontrol show config > FILE` from a timer, and name FILE in `slurm.rest.config_dump`.",
    )


def _private_data(case: Case) -> Iterator[Finding]:
    if case.site.caller.privilege is Privilege.NONE:
        message = (
            f"slurmrestd does not show whether PrivateData hides jobs from user {case.site.caller.name}."
        )
        yield Finding(Level.NO_EFFECT, "private-data", message, access.grant(case, Privilege.OPERATOR))


def _unwritable(case: Case, site: RestSite, nice: bool) -> Iterator[Finding]:
    if case.uses(PARTITION_PRIORITY):
        message = "These versions of slurmrestd's API cannot change a partition."
        yield Finding(Level.NO_EFFECT, "rest-partition", message, _USE_COMMANDS, PARTITION_PRIORITY)
    if case.reach.loan_qos:
        message = "fairsteer cannot recall a job through slurmrestd."
        yield Finding(Level.NO_EFFECT, "rest-loans", message, "Use `via: commands`.", LOANS)
    if case.uses(JOB_SITE_FACTOR) and not nice:
        yield Finding(
            Level.NO_EFFECT,
            "rest-site-factor",
            "slurmrestd does not show a job's SiteFactor, so a change could not be confirmed or undone.",
            "Set `slurm.rest.site_factor_as_nice: true` to add the same points through Nice.",
            JOB_SITE_FACTOR,
        )
    for lever in case.reach.knobs:
        if names := case.names(lever, Kind.QOS) & site.qos_with_preempt_mode:
            message = (
                f"slurmrestd resets the PreemptMode of a QOS that it changes, and {listed(names)} has one."
            )
            yield Finding(Level.HARM, "rest-qos", message, _USE_COMMANDS, lever)


def _hidden_preemption(case: Case, site: RestSite) -> Iterator[Finding]:
    """The API leaves WITHIN and PRIORITY out of a QOS's PreemptMode, and has none for a partition."""
    plugin = site.setting("PreemptType")
    if plugin in ("", "preempt/none") or (plugin == "preempt/qos" and not site.qos_with_preempt_mode):
        return
    whose = f"QOS {listed(site.qos_with_preempt_mode)}" if plugin == "preempt/qos" else "a partition"
    risk = preemption.Risk(
        f"slurmrestd does not show whether the PreemptMode of {whose} has WITHIN or PRIORITY",
        "Use `via: commands`, which can tell.",
    )
    yield from (preemption.finding(case, lever, risk) for lever in case.priority_levers)
