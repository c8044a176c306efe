"""Finds the site's settings that would make a lever useless or harmful. Makes no call."""

from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding
from fairsteer.model.reach import Reach
from fairsteer.schedulers.slurm.checks import access, caps, loans, placement, preemption, priority, tracking
from fairsteer.schedulers.slurm.checks.case import Case
from fairsteer.schedulers.slurm.site import Site


def inspect_site(snapshot: Snapshot, reach: Reach) -> list[Finding]:
    if not isinstance(snapshot.site, Site):
        raise SchedulerError("This snapshot was not taken from Slurm, so its settings cannot be checked.")
    case = Case(snapshot.site, snapshot, reach)
    topics = (tracking, access, priority, preemption, caps, loans, placement)
    return [found for topic in topics for found in topic.check(case)]
