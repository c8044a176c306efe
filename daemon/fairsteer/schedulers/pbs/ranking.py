"""How PBS orders waiting jobs, as far as that can be told without running the site's formula."""

from collections.abc import Iterator

from fairsteer.model.cluster import Snapshot, Standing
from fairsteer.model.ranking import Factor, Priority, Ranking
from fairsteer.schedulers.pbs.formula import EMPTY_TABLE, POINTS
from fairsteer.schedulers.pbs.site import Site


def rank(site: Site, snapshot: Snapshot) -> Ranking:
    """Where queues take turns by priority, that is their tier, and cannot be weighed against points."""
    formula, tiered = site.formula, site.by_queue
    queues = {name: queue.number("Priority") or 0 for name, queue in site.server.queues.items()}
    table = (formula.table or {}) if any(term.endswith(EMPTY_TABLE) for term in formula.terms) else {}
    weighs_queues = "queue_priority" in formula.terms and not tiered
    priorities = {}
    for job in snapshot.queue:
        if job.standing is not Standing.RUNNING:
            domain = table.get(job.tag, 0) if job.size.gpus or not formula.spares_other_jobs else 0
            own = site.points.get(job.job_id, 0) * (POINTS in formula.terms)
            queue = queues.get(job.partition, 0) * weighs_queues
            priorities[job.job_id, job.partition] = Priority(
                domain + own + queue, partition=queue, job=own, domain=domain
            )
    return Ranking(
        weights={Factor.PARTITION: 1} if weighs_queues else {},
        unscaled=frozenset(Factor),
        tiers=queues if tiered else {},
        priorities=priorities,
        period=0,
        least=-(2**32),
        hides_jobs="jobs" in snapshot.hidden,
        unweighed=frozenset({Factor.FAIRSHARE} if weighs_queues else {Factor.FAIRSHARE, Factor.PARTITION}),
        doubts=tuple(_doubts(site)),
    )


def _doubts(site: Site) -> Iterator[str]:
    if site.formula.other_terms:
        yield "The site's formula for the order of jobs has other terms, which are not counted here."
    if site.config and (site.config.is_on("fair_share") or site.config.get("job_sort_key")):
        yield "Among jobs of equal priority, the site's own order holds, which is not counted here."
    if "groups" in site.hidden:
        yield "PBS shows jobs' groups only to its Managers, so those of fairsteer's last cycle are used."
