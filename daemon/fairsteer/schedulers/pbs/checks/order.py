"""Whether what a lever sets reaches the order of jobs, and nothing else."""

from collections.abc import Iterator

from fairsteer.model.cluster import Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import amount
from fairsteer.model.text import listed
from fairsteer.schedulers.pbs.checks.case import (
    DOMAIN_PRIORITY,
    FAIRSHARE,
    JOB_SITE_FACTOR,
    QUEUE_PRIORITY,
    Case,
    by_qmgr,
)
from fairsteer.schedulers.pbs.formula import EMPTY_TABLE, FAIRSHARE_TERMS, GPU_JOBS_ONLY, POINTS, TAG
from fairsteer.schedulers.pbs.site import FORMULA

_EXPRESS = 150


def check(case: Case) -> Iterator[Finding]:
    if case.uses(DOMAIN_PRIORITY):
        yield from _resource(case, DOMAIN_PRIORITY, TAG)
        yield from _table(case)
    if case.uses(JOB_SITE_FACTOR):
        yield from _resource(case, JOB_SITE_FACTOR, POINTS)
        if POINTS not in case.site.formula.names:
            yield _lacking(case, JOB_SITE_FACTOR, POINTS)
    if case.uses(QUEUE_PRIORITY):
        yield from _queues(case)
    for lever in case.using(DOMAIN_PRIORITY, JOB_SITE_FACTOR, FAIRSHARE):
        yield from _across_queues(case, lever)
    for lever in case.using(DOMAIN_PRIORITY, JOB_SITE_FACTOR, FAIRSHARE, QUEUE_PRIORITY):
        yield from _side_effects(case, lever)


def _resource(case: Case, lever: str, name: str) -> Iterator[Finding]:
    resource = case.site.server.resources.get(name)
    if resource is None or resource.text("type") != "long":
        fix = by_qmgr(f"create resource {name} type=long,flag=r")
        yield Finding(Level.NO_EFFECT, "resource", f"PBS has no whole-number resource {name}", fix, lever)
    elif not set(resource.text("flag")) & set("ri"):
        fix = by_qmgr(f"set resource {name} flag = r")
        yield Finding(Level.HARM, "resource", f"any user can set {name} on their own jobs", fix, lever)


def _lacking(case: Case, lever: str, term: str) -> Finding:
    site = case.site
    on = "server" if site.server.settings.text(FORMULA) else f"sched {case.settings.sched}"
    formula = site.formula.plus(term)
    fix = by_qmgr(f'set {on.removesuffix(" default")} {FORMULA} = "{formula}"')
    return Finding(Level.NO_EFFECT, "formula", f"{FORMULA} lacks the term {term}", fix, lever)


def _table(case: Case) -> Iterator[Finding]:
    site, on_gpus = case.site, case.reach.resource == "gpu"
    if site.formula.table is None and f".get({TAG}" in site.formula.text:
        message = f"{FORMULA} has a table for {TAG} that fairsteer cannot change"
        fix = f"Write {EMPTY_TABLE} in it once, with nothing between the braces, and use no double quotes."
        yield Finding(Level.NO_EFFECT, "formula", message, fix, DOMAIN_PRIORITY)
    elif site.formula.table is None:
        yield _lacking(case, DOMAIN_PRIORITY, GPU_JOBS_ONLY * on_gpus + EMPTY_TABLE)
    elif site.sched.text(FORMULA) and site.server.settings.text(FORMULA):
        message = f"the server and the scheduler both have {FORMULA}, and then PBS lets neither change"
        yield Finding(Level.BROKEN, "formula", message, by_qmgr(f"unset server {FORMULA}"), DOMAIN_PRIORITY)
    elif on_gpus and not site.formula.spares_other_jobs:
        outside = set(site.server.execution_queues) - case.reach.partitions
        message = "the formula gives a domain's points to its jobs without GPUs too"
        fix = f"In {FORMULA}, write {GPU_JOBS_ONLY} in front of the braces."
        yield Finding(Level.HARM if outside else Level.WARNING, "scope", message, fix, DOMAIN_PRIORITY)


def _queues(case: Case) -> Iterator[Finding]:
    site, lever, top = case.site, QUEUE_PRIORITY, case.reach.top[QUEUE_PRIORITY]
    if not site.by_queue and "queue_priority" not in site.formula.names:
        message = "the scheduler sorts all queues' jobs together, and its formula lacks queue_priority"
        yield Finding(Level.NO_EFFECT, "by-queue", message, case.in_sched_config("by_queue: True ALL"), lever)
    express = site.sched.number("preempt_queue_prio")
    if express is None:  # Before release 19, it is in sched_config.
        express = (site.config.number("preempt_queue_prio") if site.config else None) or _EXPRESS
    if case.reach.accept_preemption:
        return
    if top >= express:
        message = f"a queue with Priority {top} is an express queue, whose jobs preempt others"
        yield Finding(Level.HARM, "preemption", message, f"Set `top` below {express} on this lever.", lever)
    elif names := sorted(
        k.name for k in case.reach.knobs[lever] if amount(case.snapshot.values[k]) >= express
    ):
        message = f"{listed(names)} is an express queue, and at a lower Priority its jobs could be preempted"
        yield Finding(Level.HARM, "preemption", message, "Name another queue, or use another lever.", lever)


def _across_queues(case: Case, lever: str) -> Iterator[Finding]:
    site, tree = case.site, case.snapshot.share_tree
    queues = case.reach.partitions & site.server.open_queues
    queues &= case.snapshot.gpu_partitions if case.reach.resource == "gpu" else queues
    if site.config and site.by_queue and len(queues) > 1:
        apart = lever == FAIRSHARE and tree is not None and tree.leaves == "queue"
        message = f"the queues {listed(sorted(queues))} take turns, so jobs are put in order only within each"
        fix = case.in_sched_config("by_queue: False ALL", "round_robin: False ALL")
        yield Finding(Level.NO_EFFECT if apart else Level.WARNING, "by-queue", message, fix, lever)


def _side_effects(case: Case, lever: str) -> Iterator[Finding]:
    site, formula = case.site, case.site.formula
    by_points = lever in (DOMAIN_PRIORITY, JOB_SITE_FACTOR)
    if by_points and formula.other_terms and formula.names & {TAG, POINTS}:
        top = case.reach.top[lever]
        message = f"{FORMULA} also has {listed(formula.other_terms, 3)}, which may outweigh {top} points"
        fix = "Set `top` on this lever well above what those terms can reach."
        yield Finding(Level.WARNING, "scale", message, fix, lever)
    in_formula = {FAIRSHARE: FAIRSHARE_TERMS, QUEUE_PRIORITY: {"queue_priority"}}.get(lever, set())
    if site.sched.text(f"{FORMULA}_threshold") and formula.names & in_formula:
        message = f"a lower value could take jobs under {FORMULA}_threshold, where they never start"
        yield Finding(Level.HARM, "threshold", message, "Use domain_priority, which only adds.", lever)
    widths = {job.size.gpus for job in case.snapshot.queue if job.standing is Standing.READY} - {0}
    if site.config and not site.config.is_on("strict_ordering") and len(widths) > 1:
        message = "PBS starts any job that fits, so a domain with wide jobs is passed over whatever its place"
        yield Finding(
            Level.WARNING, "strict", message, case.in_sched_config("strict_ordering: True ALL"), lever
        )
