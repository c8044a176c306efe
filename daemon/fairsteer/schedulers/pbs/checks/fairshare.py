"""Whether PBS's own fairshare orders jobs, and whether it is charged with what the policy shares."""

import re
from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import listed
from fairsteer.schedulers.pbs.checks.case import DOMAIN_PRIORITY, FAIRSHARE, JOB_SITE_FACTOR, Case
from fairsteer.schedulers.pbs.formula import FAIRSHARE_TERMS
from fairsteer.schedulers.pbs.site import FORMULA, Settings

_USAGE = {"gpu": "ngpus*walltime", "cpu": "ncpus*walltime"}


def check(case: Case) -> Iterator[Finding]:
    site, used = case.site, case.uses(FAIRSHARE)
    if site.config is None:
        return
    in_formula = bool(site.formula.names & FAIRSHARE_TERMS)
    is_on = in_formula or site.config.is_on("fair_share")
    if used or is_on:
        level, lever = (Level.NO_EFFECT, FAIRSHARE) if used else (Level.WARNING, None)
        yield from (Finding(level, "usage", *each, lever) for each in _uncharged(case, site.config))
    if not used:
        return
    if not is_on:
        fix = case.in_sched_config("fair_share: true ALL")
        yield Finding(Level.NO_EFFECT, "fair-share", "fairshare is off", fix, FAIRSHARE)
    elif not in_formula and (site.formula.other_terms or case.using(DOMAIN_PRIORITY, JOB_SITE_FACTOR)):
        message = f"{FORMULA} comes first, so fairshare only breaks its ties"
        fix = f"Add a term with fairshare_factor to {FORMULA}, or use domain_priority alone."
        yield Finding(Level.NO_EFFECT, "formula", message, fix, FAIRSHARE)
    yield from _file(case, site.config)


def _uncharged(case: Case, config: Settings) -> Iterator[tuple[str, str]]:
    """A job is charged what the formula has gained, on its `resources_used` and else on its request."""
    resource, usage = case.reach.resource, config.get("fairshare_usage_res", ["cput"])[-1]
    if resource not in _USAGE:
        return
    names, never = set(re.findall(r"\w+", usage)), f"so {resource.upper()} use never reaches it"
    fix = case.in_sched_config(f'fairshare_usage_res: "{_USAGE[resource]}"')
    if not names & ({"ngpus"} if resource == "gpu" else {"ncpus", "cput"}):
        yield f"fairshare is charged {usage}, {never}", fix
    elif not names & {"walltime", "cput"}:
        yield f"fairshare is charged {usage}, which does not grow as a job runs, {never}", fix
    elif resource == "gpu" and case.site.zeroes_gpus:
        fix = "Find the hook that sets it, and have it give the job's GPUs or nothing."
        yield f"fairshare goes by resources_used.ngpus, which is 0 for jobs that have GPUs, {never}", fix


def _file(case: Case, config: Settings) -> Iterator[Finding]:
    site, path = case.site, case.site.sched_priv / "resource_group"
    if case.snapshot.share_tree is None:
        fix = "Run fairsteer as root on the scheduler's host."
        yield Finding(Level.BROKEN, "resource-group", f"{path} cannot be used", fix, FAIRSHARE)
    if site.skipped_lines:
        message = f"PBS ignores line {listed(site.skipped_lines)} of {path}"
        fix = "Write each as NAME NUMBER PARENT SHARES, below its parent, once, and with a Unix line end."
        yield Finding(Level.WARNING, "resource-group", message, fix, FAIRSHARE)
    none = {0} if config.number("unknown_shares") else {0, None}
    barred = [knob.name for knob in case.reach.knobs[FAIRSHARE] if case.snapshot.values[knob] in none]
    if barred and config.is_on("fair_share") and config.is_on("fairshare_enforce_no_shares", True):
        message = (
            f"{listed(barred)}: with no shares its jobs never start, so they would stop again at `release`"
        )
        fix = f"Give each some in {path}. Or: {case.in_sched_config('fairshare_enforce_no_shares: False')}"
        yield Finding(Level.HARM, "no-shares", message, fix, FAIRSHARE)
    preempts = site.sched.text("preempt_prio") or config.text("preempt_prio")
    if (
        "fairshare" in preempts
        and config.is_on("preemptive_sched", True)
        and not case.reach.accept_preemption
    ):
        message = "preempt_prio has fairshare, so fewer shares can get a domain's running jobs preempted"
        fix = "Use domain_priority, or set `accept_preemption: true`."
        yield Finding(Level.HARM, "preemption", message, fix, FAIRSHARE)
