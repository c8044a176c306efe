"""Privileges, whether GPUs are counted and scheduled, and limits."""

import re
from collections.abc import Iterator

from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import listed
from fairsteer.schedulers.pbs.checks.case import DOMAIN_PRIORITY, FAIRSHARE, GPU_CAPS, Case, by_qmgr

_OLD_LIMIT = re.compile(r"max_(running|queuable|(user|group)_(run|res))")


def check(case: Case) -> Iterator[Finding]:
    yield from _access(case)
    site, resource = case.site, case.reach.resource
    if resource == "billing":
        yield Finding(
            Level.NO_EFFECT, "resource", "PBS has no billing", "Share gpu, cpu or node in the policy."
        )
    if resource == "gpu":
        yield from _gpus(case)
    if not site.sched.is_on("scheduling", True) or not site.server.settings.is_on("scheduling", True):
        message = "scheduling is off, so no job starts"
        yield Finding(Level.WARNING, "scheduling", message, by_qmgr("set server scheduling = True"))
    every = (site.server.settings, *site.server.queues.values())
    old = sorted({name for settings in every for name in settings if _OLD_LIMIT.match(name)})
    if old and case.uses(GPU_CAPS):
        message = f"the site has limits of the old kind ({listed(old)}), beside which PBS refuses max_run_res"
        fix = "Replace them with max_run, max_run_res and max_queued, which can say the same."
        yield Finding(Level.BROKEN, "old-limits", message, fix, GPU_CAPS)


def _access(case: Case) -> Iterator[Finding]:
    site = case.site
    if not site.is_manager:
        message = f"{site.user} is no PBS Manager, so it sees no job's group and can change nothing"
        yield Finding(Level.BROKEN, "privilege", message, by_qmgr(f"set server managers += {site.user}@HOST"))
        return
    yield Finding(Level.OK, "privilege", f"{site.user} is a PBS Manager")
    for lever in case.using(DOMAIN_PRIORITY, FAIRSHARE) if not site.is_root else ():
        what = "set job_sort_formula" if lever == DOMAIN_PRIORITY else "load new shares"
        fix = "Run fairsteer as root, or use job_site_factor, which a Manager may."
        yield Finding(Level.BROKEN, "privilege", f"only root can {what}, and this is {site.user}", fix, lever)
    if site.config is None:
        message = f"{site.sched_priv / 'sched_config'} cannot be read, so the order of jobs is not known"
        fix = f"Run fairsteer on the scheduler's host, and let {site.user} read that file."
        for lever in case.reach.knobs.keys() - {GPU_CAPS}:
            yield Finding(
                Level.BROKEN if lever == FAIRSHARE else Level.WARNING, "config", message, fix, lever
            )


def _gpus(case: Case) -> Iterator[Finding]:
    site = case.site
    if not any(node.size.gpus for node in case.snapshot.nodes):
        fix = by_qmgr("set node NODE resources_available.ngpus = COUNT")
        if "ngpus" not in site.server.resources:
            fix = by_qmgr("create resource ngpus type=long,flag=nh") + ", then set it on each node."
        yield Finding(
            Level.NO_EFFECT, "gpus", "no node has the resource ngpus, by which GPUs are counted", fix
        )
    elif site.config and "ngpus" not in re.findall(r"\w+", site.config.text("resources")):
        message = "the scheduler does not look at ngpus, so no job ever waits for a GPU"
        line = f'resources: "{site.config.text("resources", "ncpus, mem, host, vnode")}, ngpus"'
        yield Finding(Level.NO_EFFECT, "gpus", message, case.in_sched_config(line))
