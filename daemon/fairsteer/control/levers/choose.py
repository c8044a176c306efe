"""From the configuration to levers, and the checks that concern them all."""

from collections.abc import Iterable, Mapping, Sequence

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.control.levers.fairshare import Fairshare
from fairsteer.control.levers.gpu_caps import GpuCaps
from fairsteer.control.levers.pbs.limits import RunLimits
from fairsteer.control.levers.pbs.priorities import DomainPriority, QueuePriority
from fairsteer.control.levers.pbs.shares import EntityShares
from fairsteer.control.levers.priorities import AccountPriority, PartitionPriority, QosPriority
from fairsteer.control.levers.site_factor import JobSiteFactor
from fairsteer.model.cluster import Traits
from fairsteer.model.findings import Finding, Level
from fairsteer.model.reach import Reach
from fairsteer.model.text import listed
from fairsteer.policy.load import unmatched_rules
from fairsteer.policy.schema import UNASSIGNED, Policy
from fairsteer.policy.targets import Targets
from fairsteer.settings.config import Config


def hard_ceilings(policy: Policy, targets: Targets) -> dict[str, float]:
    return {name: targets[name].ceiling for name, domain in policy.leaves().items() if domain.hard_ceiling}


def build_levers(config: Config, ground: Ground, ceilings: Mapping[str, float]) -> list[Lever]:
    """Levers with few knobs come first, so that a limit on writes holds back only single jobs."""
    levers: list[Lever] = []
    settings = config.cluster.levers
    on_pbs = config.cluster.scheduler == "pbs"
    if caps := settings.gpu_caps:
        levers.append((RunLimits if on_pbs else GpuCaps)(ground, caps.qos, ceilings, config))
    if qos := settings.qos_priority:
        levers.append(QosPriority(ground, qos.top, qos.qos))
    if partitions := settings.partition_priority:
        levers.append(PartitionPriority(ground, partitions.top, partitions.partitions))
    if queues := settings.queue_priority:
        levers.append(QueuePriority(ground, queues.top, queues.queues))
    if fairshare := settings.fairshare:
        levers.append((EntityShares if on_pbs else Fairshare)(ground, fairshare.top))
    if domains := settings.domain_priority:
        levers.append(DomainPriority(ground, domains.top))
    if accounts := settings.account_priority:
        levers.append(AccountPriority(ground, accounts.top))
    if jobs := settings.job_site_factor:
        levers.append(JobSiteFactor(ground, jobs.top, jobs.jobs_per_domain))
    return levers


def reach_of(levers: Sequence[Lever], ground: Ground, accept_preemption: bool) -> Reach:
    matcher, tags_jobs = ground.queue.matcher, any(isinstance(lever, DomainPriority) for lever in levers)
    return Reach(
        resource=ground.term.policy.resource,
        knobs={lever.name: lever.knobs for lever in levers},
        top={lever.name: lever.top for lever in levers if lever.top},
        partitions=frozenset(ground.partitions.difference(ground.other_partitions)),
        accept_preemption=accept_preemption,
        matches=matcher.fields,
        rules=matcher.outline() if tags_jobs else None,
    )


def check_policy(levers: Sequence[Lever], ground: Ground, ceilings: Mapping[str, float]) -> Iterable[Finding]:
    """Whether the policy and the levers fit this cluster."""
    queue, tree, traits = ground.queue, ground.queue.snapshot.accounts, ground.queue.snapshot.traits
    if not levers:
        yield Finding(
            Level.WARNING, "levers", "no lever is chosen, so nothing is steered", "add one under `levers`"
        )
    if ground.partitions and ground.partitions <= set(ground.other_partitions):
        message = (
            f"the policy's scope holds none of the {traits.partition}s ({listed(ground.other_partitions)})"
        )
        yield Finding(Level.NO_EFFECT, "scope", message, "correct `scope` in the policy")
    for message in (
        unmatched_rules(ground.term.policy, queue.matcher, set(tree)) if traits.lists_accounts else ()
    ):
        yield Finding(Level.WARNING, "domains", message, "correct its `accounts` in the policy")
    yield from _check_matching(levers, queue.matcher.fields, traits)
    leaves = set() if queue.matcher.fields - {"account"} else set(tree).difference(tree.values())
    used = queue.unassigned_accounts
    if loose := sorted(used | {name for name in leaves if queue.matcher.name(name) == UNASSIGNED}):
        message = (
            f"no domain holds {listed(loose)}; jobs there gain no priority, so steered jobs go before them"
        )
        yield Finding(
            Level.WARNING, "unassigned", message, 'add them to a domain, or give one `accounts: ["*"]`'
        )
    capped = {domain for lever in levers if isinstance(lever, GpuCaps) for domain in lever.knobs.values()}
    if unbound := [name for name in ceilings if name not in capped]:
        message = f"nothing holds {listed(unbound)} to a hard ceiling"
        yield Finding(Level.WARNING, "hard-ceiling", message, "add the gpu_caps lever for it")
    for lever in levers:
        yield from lever.check()


def _check_matching(levers: Sequence[Lever], fields: frozenset[str], traits: Traits) -> Iterable[Finding]:
    """Reports can tell jobs apart by more than a scheduler's queue and levers can."""
    if unseen := sorted(fields - traits.shows):
        message = (
            f"the policy matches jobs by {' and '.join(unseen)}, by which {traits.name} cannot be steered"
        )
        yield Finding(Level.NO_EFFECT, "matching", message, "give each domain its `accounts` or `queues`")
    for lever in levers if "queue" in fields else ():
        if lever.by_account:
            message = "it acts on accounts, but the policy matches jobs by partition too"
            yield lever.finding(Level.NO_EFFECT, "matching", message, "use the job_site_factor lever")
