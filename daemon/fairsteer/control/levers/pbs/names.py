"""Which project, group or queue stands for a domain."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import counted, listed

_ON_A_JOB = {"account": "account", "project": "project", "group": "group", "queue": "partition"}


def name_on(kind: str) -> Callable[[QueuedJob], str]:
    return attrgetter(_ON_A_JOB[kind])


def sole_names(ground: Ground) -> dict[str, tuple[str, str]]:
    """The kind and name for each domain that the policy gives one name and nothing else.

    A policy ignores case and PBS does not, so the name is spelt as the queue has it, if there is one way.
    """
    rules = {
        domain: [(kind, name) for kind, names in leaf.rules.items() for name in names]
        for domain, leaf in ground.term.policy.leaves().items()
    }
    sole = {d: own[0] for d, own in rules.items() if len(own) == 1 and not set("*?[") & set(own[0][1])}
    seen = {kind: set(map(name_on(kind), ground.queue.snapshot.queue)) for kind, _ in set(sole.values())}
    seen["queue"] = ground.partitions
    for domain, (kind, name) in sole.items():
        spellings = [each for each in seen[kind] if each.lower() == name.lower()]
        if len(spellings) == 1:
            sole[domain] = (kind, spellings[0])
    return sole


def strays(lever: Lever, owner: Callable[[QueuedJob], str | None], how: str) -> Iterable[Finding]:
    """Jobs that PBS would steer with another domain than their own, or with none."""
    queue, steered = lever.ground.queue, set(lever.knobs.values())
    domains: Mapping[int, str] = {i: name for i, name in enumerate(queue.matcher.domains) if name in steered}
    if ids := [job.job_id for job in queue.counted if owner(job) != domains.get(queue.domain_of(job))]:
        message = f"{counted(len(ids), 'job')} ({listed(ids)}) would not be {how} with their own domain"
        fix = "have their accounts, projects, groups and queues agree with the policy, or use domain_priority"
        yield lever.finding(Level.WARNING, "strays", message, fix)
