"""The lever that limits how many GPUs a domain may hold at once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from fairsteer.control.cap_owner import site_cap
from fairsteer.control.levers.base import Ground, Lever, Wish
from fairsteer.model.cluster import QueuedJob, Standing, lineage
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob, number
from fairsteer.model.plan import Position
from fairsteer.model.shares import water_fill
from fairsteer.model.text import listed
from fairsteer.settings.config import Config


class GpuCaps(Lever):
    """Counts whole GPUs, as the scheduler's limit does, whatever the policy's weights."""

    name = "gpu_caps"
    acts_when_idle = looks_at_jobs = by_account = True
    needs = "one account subtree, or one QOS, of its own"
    remedy = "name a QOS for each under levers.gpu_caps.qos, or use a priority lever"

    def __init__(
        self, ground: Ground, qos: Mapping[str, str], hard_ceilings: Mapping[str, float], config: Config
    ) -> None:
        super().__init__(ground)
        self.qos, self.hard_ceilings = qos, hard_ceilings
        self.cycle, self.starvation = config.cycle, config.controller.starvation

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        """A cap on an account binds all below it, so that must be this domain alone."""
        tree = self.ground.queue.snapshot.accounts
        tops = [account for accounts in self.ground.roots.values() for account in accounts]
        above_others = {name for account in tops for name in lineage(account, tree) if name != account}
        for domain, accounts in self.ground.roots.items():
            if domain in self.qos:
                if list(self.qos.values()).count(self.qos[domain]) == 1:
                    yield Knob(Kind.QOS, self.qos[domain], Field.GPU_CAP), domain
            elif len(accounts) == 1 and accounts[0] not in above_others:
                yield Knob(Kind.ACCOUNT, accounts[0], Field.GPU_CAP), domain

    @cached_property
    def _capacity(self) -> int:
        return round(sum(node.size.gpus for node in self.ground.queue.nodes))

    def _ceiling(self, domain: str) -> int:
        return math.floor(self.hard_ceilings[domain] * self._capacity + 1e-9)

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        queue = self.ground.queue
        held = [sum(job.size.gpus for job in jobs) for jobs in queue.running]
        wanted = [sum(job.size.gpus * job.tasks for job in jobs) for jobs in queue.waiting]
        demand = [now + more for now, more in zip(held[:-1], wanted, strict=False)]
        allowance = water_fill(max(self._capacity - held[-1], 0), [p.weight for p in positions], demand)
        idle = self._capacity - sum(held)
        for knob, domain in self.knobs.items():
            index = queue.matcher.domains.index(domain)
            position = positions[index]
            needier = [i for i, p in enumerate(positions) if p.rank < position.rank and p.waiting_jobs]
            limits = [(math.inf, "no domain in more need is waiting")]
            if needier and self._would_idle(index, idle, needier):
                limits = [(math.inf, f"{idle:.0f} GPUs would stay idle")]
            elif needier and demand[index] > allowance[index] + 1e-6:
                ahead = listed((positions[i].domain for i in needier), 2)
                limits.append((round(allowance[index]), f"it {position.reason}, and work waits in {ahead}"))
            elif needier:
                limits = [(math.inf, "it asks for no more than its part")]
            if domain in self.hard_ceilings:
                limits.append(
                    (self._ceiling(domain), f"its hard ceiling is {self.hard_ceilings[domain]:.0%}")
                )
            yield self._wish(knob, domain, *self._with_room(knob, position, *min(limits)))

    def _with_room(self, knob: Knob, position: Position, limit: float, why: str) -> tuple[float, str]:
        """Raises a limit so far that no job is stuck under it for good."""
        queue, now = self.ground.queue, number(self.ground.values[knob])
        index = queue.matcher.domains.index(position.domain)
        limit, waiting = max(limit, 1), queue.waiting[index]
        starving = position.passed_over >= self.starvation
        options = [(limit, why), (self._widest(knob), f"{why}, but a job asks for more")]
        if waiting and not queue.running[index] and knob in queue.our_caps and now is not None:
            # Slurm can charge more than the queue shows: whole nodes, or all parts of a heterogeneous job.
            stuck = all(job.standing == Standing.CAPPED for job in waiting)
            stuck = stuck and any(job.size.gpus <= now for job in waiting)
            # Its reason for waiting can be stale, so the cap stops where a job is sure to fit.
            enough = math.inf if starving else self._surely_enough(waiting)
            raised = max(now, min(2 * now, enough)) if stuck else now
            options.append((raised, f"{why}, but none of its jobs could start under that"))
        if waiting and starving:
            # A capped job gets no reservation, so narrower ones can pass it for ever.
            oldest = min(waiting, key=lambda job: job.eligible).size
            whole_nodes = oldest.nodes * max((node.size.gpus for node in queue.nodes), default=0)
            options.append((limit + max(oldest.gpus, whole_nodes), f"{why}, but its oldest job is starving"))
        return max(options, key=lambda option: option[0])

    def _surely_enough(self, waiting: Sequence[QueuedJob]) -> float:
        """The least cap under which one of these jobs starts, even if it is charged for whole nodes."""
        kinds = {node.size.gpus for node in self.ground.queue.nodes if node.size.gpus}
        charged = defaultdict[str, float](float)
        for job in waiting:
            whole = (each * max(job.size.nodes, math.ceil(job.size.gpus / each)) for each in kinds)
            charged[job.handle] += max(whole, default=0)
        return min(charged.values())

    def _widest(self, knob: Knob) -> float:
        """The largest ready job that a cap on this knob binds, in scope or not."""
        return self._widest_jobs.get((knob.kind, knob.name if knob.kind == Kind.QOS else self.knobs[knob]), 0)

    @cached_property
    def _widest_jobs(self) -> dict[tuple[Kind, str], float]:
        """For each QOS, and for the accounts of each domain."""
        queue, ready = self.ground.queue, (Standing.READY, Standing.CAPPED)
        widest: dict[tuple[Kind, str], float] = {}
        asked = {
            (job.account, job.qos, job.size.gpus) for job in queue.snapshot.queue if job.standing in ready
        }
        for account, qos, gpus in asked:
            for bound in ((Kind.QOS, qos), (Kind.ACCOUNT, queue.matcher.name(account))):
                widest[bound] = max(widest.get(bound, 0), gpus)
        return widest

    def _wish(self, knob: Knob, domain: str, limit: float, why: str) -> Wish:
        original = self.ground.original(knob)
        sites = number(site_cap(knob, original, self.ground.values))
        most = self._capacity if sites is None else min(sites, self._capacity)
        # A cap replaces the site's general one, so its steps must start below that.
        span = most if original is None else self._capacity
        if limit >= most:
            return Wish(knob, original, self.name, domain, f"{domain} is not capped: {why}", span)
        return Wish(knob, math.ceil(limit), self.name, domain, f"{domain} is capped: {why}", span)

    def _would_idle(self, index: int, idle: float, needier: list[int]) -> bool:
        """One of its jobs fits in idle GPUs that the needier domains are not about to take.

        They are about to if a job of theirs fits and they have been starting jobs; if they have not, the
        idle GPUs are of no use to them, for a reason that a count of GPUs does not show.
        """
        queue = self.ground.queue
        if not any(job.size.gpus <= idle for job in queue.waiting[index]):
            return False
        recently = queue.snapshot.taken - 2 * self.cycle
        fits = any(job.size.gpus <= idle for i in needier for job in queue.waiting[i])
        return not (fits and any((job.start or 0) >= recently for i in needier for job in queue.running[i]))

    def check(self) -> Iterable[Finding]:
        ground = self.ground
        if ground.term.policy.resource != "gpu":
            message = f"the policy shares {ground.term.policy.resource}, not GPUs"
            yield self.finding(Level.NO_EFFECT, "resource", message, "remove this lever")
        if missed := self.missed:
            message = f"{listed(missed)} cannot be capped: a cap needs {self.needs}"
            level = Level.WARNING if self.knobs else Level.NO_EFFECT
            yield self.finding(level, "subtree", message, self.remedy)
        for knob, domain in self.knobs.items():
            if domain in self.hard_ceilings and self._widest(knob) > max(self._ceiling(domain), 1):
                message = (
                    f"a waiting job is wider than {domain}'s hard ceiling, so all its jobs may hold that much"
                )
                fix = "cancel or hold that job, or raise the ceiling"
                yield self.finding(Level.WARNING, "hard-ceiling", message, fix)
        yield from self.check_bounds()

    def check_bounds(self) -> Iterable[Finding]:
        """Whether a cap binds other jobs than those that count for its domain."""
        ground = self.ground
        with_gpus = ground.queue.snapshot.gpu_partitions
        by_account = any(knob.kind == Kind.ACCOUNT for knob in self.knobs)
        qos = [name for name in ground.other_qos if by_account or name in self.qos.values()]
        yield from self.leak([name for name in ground.other_partitions if name in with_gpus], qos)
