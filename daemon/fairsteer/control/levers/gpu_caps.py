"""The lever that limits how many GPUs a domain may hold at once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from fairsteer.control.levers.base import Ground, Lever, Wish
from fairsteer.model.cluster import Standing, lineage
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.plan import Position
from fairsteer.model.shares import water_fill
from fairsteer.model.text import listed


class GpuCaps(Lever):
    """Counts whole GPUs, as Slurm's limit does, whatever the policy's weights."""

    name = "gpu_caps"
    acts_when_idle = True

    def __init__(
        self, ground: Ground, qos: Mapping[str, str], hard_ceilings: Mapping[str, float], cycle: int
    ) -> None:
        super().__init__(ground)
        self.qos, self.hard_ceilings, self.cycle = qos, hard_ceilings, cycle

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
                ceiling = self.hard_ceilings[domain]
                limits.append(
                    (math.floor(ceiling * self._capacity + 1e-9), f"its hard ceiling is {ceiling:.0%}")
                )
            yield self._wish(knob, index, *min(limits))

    def _wish(self, knob: Knob, index: int, limit: float, why: str) -> Wish:
        queue, original = self.ground.queue, self.ground.original(knob)
        domain = queue.matcher.domains[index]
        # Whoever owns it, a job that the cap binds must still be able to start.
        bound = (
            job.size.gpus
            for job in queue.snapshot.queue
            if job.standing in (Standing.READY, Standing.CAPPED)
            if (job.qos == knob.name if knob.kind == Kind.QOS else queue.matcher.index(job.account) == index)
        )
        limit = max(limit, math.ceil(max(bound, default=0)), 1)
        if limit >= min(self._capacity, math.inf if original is None else original):
            return Wish(knob, original, self.name, domain, f"{domain} is not capped: {why}", self._capacity)
        return Wish(knob, int(limit), self.name, domain, f"{domain} is capped: {why}", self._capacity)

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
        if missed := [name for name in ground.queue.matcher.domains if name not in self.knobs.values()]:
            message = (
                f"{listed(missed)} cannot be capped: a cap needs one account subtree, or one QOS, of its own"
            )
            fix = "name a QOS for each under levers.gpu_caps.qos, or use a priority lever"
            yield self.finding(Level.WARNING if self.knobs else Level.NO_EFFECT, "subtree", message, fix)
        with_gpus = {
            name for node in ground.queue.snapshot.nodes if node.size.gpus for name in node.partitions
        }
        by_account = any(knob.kind == Kind.ACCOUNT for knob in self.knobs)
        qos = [name for name in ground.other_qos if by_account or name in self.qos.values()]
        yield from self.leak([name for name in ground.other_partitions if name in with_gpus], qos)
