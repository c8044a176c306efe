"""What a workflow needs, beside what is left of its domain's share of this period."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf
from fairsteer.errors import InputError
from fairsteer.model.jobs import Size
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR, Span
from fairsteer.model.workflow import Workflow
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.reports.books import Books
from fairsteer.service.sources import Sources
from fairsteer.store.database import NoStoreYet


@dataclass(frozen=True)
class Share:
    """Hours are of the policy's resource."""

    domain: str
    resource: str
    period: Span
    zone: ZoneInfo
    target: float
    needed: float | None
    """None where only the scheduler can tell, as for billing."""
    delivered: float | None
    """None without accounting, and the domain is then taken to be on target so far."""
    remaining: float | None
    """Its target's part of all that was delivered and can still be, less what it got."""
    for_each: float
    """What each GPU, or whatever is shared, adds to that."""


def share_of(workflow: Workflow, sources: Sources, domain: str | None, size: int | None, now: int) -> Share:
    """`size` is how much of the resource the cluster has. By default the daemon's last cycle tells."""
    books = _books(sources, now)
    term = books.timeline.term_at(now)
    policy, targets = term.policy, books.targets(term)
    tree = {name: parent for clerk in books.clerks for name, parent in clerk.records.tree().items()}
    name = _domain(workflow, domain, Matcher(policy, tree), list(targets))
    target, meter = targets[name].share, Meter.of(policy, "")
    needed = sum(meter.amount(Size(t.gpus, t.cpus, 1)) * t.runtime for t in workflow.tasks) / HOUR
    hours = [book.hours for book in books.of(policy, term.span)]
    total, mine = (float(sum(h[at].sum() for h in hours)) for at in (slice(None), list(targets).index(name)))
    cycles = [store.cycles.last(measured=True) for store in sources.pool.stores] if books.clerks else []
    capacity = size or sum(cycle.capacity or 0 for cycle in cycles if cycle)
    for_each = target * max(0, term.span.end - now) / HOUR
    return Share(
        name,
        policy.resource,
        term.span,
        ZoneInfo(policy.timezone),
        target,
        None if policy.resource == "billing" else needed,
        mine if books.clerks else None,
        max(0.0, target * total + for_each * capacity - mine) if capacity else None,
        for_each,
    )


def _books(sources: Sources, now: int) -> Books:
    if sources.store_url or sources.config:
        try:
            return sources.books(sources.as_of(None, sources.zone))
        except NoStoreYet:
            if sources.store_url:
                raise
            sources.policy_file = sources.policy_path()
    return Books([], sources.timeline, AsOf(now))


def _domain(workflow: Workflow, named: str | None, matcher: Matcher, domains: list[str]) -> str:
    account, known = workflow.charge.account.lower(), listed(domains, 20)
    if named:
        if found := [domain for domain in domains if domain.lower() == named.lower()]:
            return found[0]
        raise InputError(f"--domain {named}: the policy has no such domain. It has {known}.")
    if not account and len(domains) == 1:
        return domains[0]
    if not account:
        raise NoDomain(f"add --account, or --domain with one of {known}")
    if (name := matcher.name(account, queue=workflow.charge.partition)) == UNASSIGNED:
        raise NoDomain(f"account {account} is in no domain, so it has no share; the domains are {known}")
    return name


class NoDomain(InputError):
    """The plan is still worth showing."""
