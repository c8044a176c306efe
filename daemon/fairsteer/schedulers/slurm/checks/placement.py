"""Whether a preference stays soft at this site, and whether partitions' priorities count."""

from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.schedulers.slurm.checks.case import (
    CLASS_PRIORITY,
    JOB_HINTS,
    JOB_PLACEMENT,
    Case,
    in_slurm_conf,
)

_LENIENT = "ignore_prefer_validation"


def check(case: Case) -> Iterator[Finding]:
    site = case.site
    if site.setting("SchedulerType") != "sched/backfill" or "bf_interval=-1" in site.flags(
        "SchedulerParameters"
    ):
        message = "Only backfill starts a job elsewhere while its preferred nodes are busy, and it is off."
        fix = in_slurm_conf("SchedulerType=sched/backfill", restart=True) + " Leave out `bf_interval=-1`."
        for lever in filter(case.uses, (JOB_HINTS, JOB_PLACEMENT)):
            yield Finding(Level.HARM, "backfill", message, fix, lever)
    if (
        case.uses(JOB_PLACEMENT)
        and case.reach.prefers_at_submit
        and _LENIENT not in site.flags("SchedulerParameters")
    ):
        message = "Slurm could refuse a job for its preference, so the submit filter's table stays empty."
        others = site.setting("SchedulerParameters")
        fix = in_slurm_conf(f"SchedulerParameters={others + ',' if others else ''}{_LENIENT}")
        yield Finding(Level.WARNING, "submit-table", message, fix, JOB_PLACEMENT)
    if case.uses(CLASS_PRIORITY) and not int(site.setting("PriorityWeightPartition") or 0):
        message = "PriorityWeightPartition is 0, so what this lever sets adds nothing to any job's priority."
        fix = in_slurm_conf("PriorityWeightPartition=1000")
        yield Finding(Level.NO_EFFECT, "priority-weight", message, fix, CLASS_PRIORITY)
