"""The levers that set a priority on accounts, QOS or partitions."""

from collections.abc import Iterable, Mapping

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob, amount
from fairsteer.model.text import listed
from fairsteer.policy.matching import partition_in_scope


class Normalised(Lever):
    """Slurm divides each of these priorities by the largest of its kind."""

    kinds: tuple[Kind, ...]

    def check_scale(self) -> Iterable[Finding]:
        ground, priority = self.ground, Field.PRIORITY
        others = {
            knob: amount(ground.original(knob) if knob in ground.holdings else value)
            for knob, value in ground.values.items()
            if knob.field == priority and knob.kind in self.kinds and knob not in self.knobs
        }
        largest = max(others.values(), default=0)
        if largest > 10 * self.top:
            message = (
                f"the site has a priority of {largest}, beside which values up to {self.top} hardly count"
            )
            yield self.finding(Level.WARNING, "scale", message, f"set `top: {largest}` on this lever")
        ours = max((amount(ground.original(knob)) for knob in self.knobs), default=0)
        if len(set(others.values())) > 1 and (self.top > max(largest, ours) or ours > largest):
            scoped = ground.other_partitions or ground.other_qos
            message = (
                f"Slurm divides priorities by the largest, so values up to {self.top} would change the "
                f"effect of the site's own on {listed(k.name for k, value in others.items() if value)}"
            )
            fix = f"set `top: {largest}` on this lever, or use" if largest >= max(ours, 10) else "use"
            level = Level.HARM if scoped else Level.WARNING
            yield self.finding(level, "scale", message, f"{fix} the job_site_factor lever in its place")


class AccountPriority(Normalised):
    name = "account_priority"
    kinds = (Kind.ACCOUNT, Kind.ASSOCIATION)
    by_account = True

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        ground, matcher = self.ground, self.ground.queue.matcher
        if not ground.other_partitions:
            for domain, accounts in ground.roots.items():
                yield from ((Knob(Kind.ACCOUNT, account, Field.PRIORITY), domain) for account in accounts)
            return
        for knob in ground.values:
            if knob.kind == Kind.ASSOCIATION and knob.field == Field.PRIORITY:
                account, _, partition = knob.name.split("/", 2)
                inside = partition and partition_in_scope(ground.term.policy.scope, partition)
                if inside and matcher.index(account) != matcher.unassigned:
                    yield knob, matcher.name(account)

    def check(self) -> Iterable[Finding]:
        ground, matcher = self.ground, self.ground.queue.matcher
        yield from self.leak([] if self.knobs else ground.other_partitions, ground.other_qos)
        if not self.knobs:
            return
        yield from self.check_scale()
        if ground.other_partitions:
            if missed := self.missed:
                message = f"{listed(missed)}: no association for a partition in scope, so jobs would go last"
                fix = "add them (`sacctmgr add user NAME account=A partition=P`), or use job_site_factor"
                yield self.finding(Level.HARM, "associations", message, fix)
            return
        own = [
            knob.name.rstrip("/")
            for knob, value in ground.values.items()
            if value is not None and knob.kind in self.kinds and knob.field == Field.PRIORITY
            if knob not in self.knobs and matcher.index(knob.name.split("/")[0]) != matcher.unassigned
        ]
        if own:
            message = f"{listed(own)}: a priority is set there, which hides the domain's"
            fix = "clear it (`sacctmgr modify account NAME set priority=-1`, or likewise for a user)"
            yield self.finding(Level.WARNING, "own-priority", message, fix)
        if ground.term.policy.resource == "gpu":
            with_gpus = ground.queue.snapshot.gpu_partitions
            if without := sorted(ground.partitions - with_gpus):
                message = f"the policy has no scope, so jobs in {listed(without)} (no GPUs) are reordered too"
                fix = f"add `scope: {{partitions: [{', '.join(sorted(with_gpus))}]}}` and use job_site_factor"
                yield self.finding(Level.WARNING, "no-scope", message, fix)


class Named(Lever):
    """The configuration names one object for each domain."""

    kinds: tuple[Kind, ...]

    def __init__(self, ground: Ground, top: int, objects: Mapping[str, str]) -> None:
        super().__init__(ground, top)
        self.objects = objects

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        for domain in self.ground.queue.matcher.domains:
            if domain in self.objects:
                yield Knob(self.kinds[0], self.objects[domain], Field.PRIORITY), domain

    def check(self) -> Iterable[Finding]:
        kind, domains = self.kinds[0], self.ground.queue.matcher.domains
        if missed := self.missed:
            shown = listed(f"{name} ({self.objects.get(name, 'none named')})" for name in missed)
            message = f"no {kind} of its own exists for {shown}"
            fix = f"name a different, existing {kind} for each domain under levers.{self.name}"
            yield self.finding(Level.NO_EFFECT, "objects", message, fix)
        if unknown := [name for name in self.objects if name not in domains]:
            message = f"the policy has no domain {listed(unknown)}"
            yield self.finding(Level.WARNING, "objects", message, f"correct it under levers.{self.name}")


class QosPriority(Named, Normalised):
    name = "qos_priority"
    kinds = (Kind.QOS,)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        yield from self.check_scale()
        ground, ours = self.ground, {knob.name for knob in self.knobs}
        # Whether a QOS is used in a partition is the users' choice, so only the queue can tell.
        used = {p for job in ground.queue.snapshot.queue if job.qos in ours for p in job.partition.split(",")}
        partitions = [name for name in ground.other_partitions if name in used]
        yield from self.leak(partitions, [name for name in ground.other_qos if name in ours])


class PartitionPriority(Named, Normalised):
    name = "partition_priority"
    kinds = (Kind.PARTITION,)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        yield from self.check_scale()
        ground, ours = self.ground, {knob.name for knob in self.knobs}
        used = {job.qos for job in ground.queue.snapshot.queue if ours & set(job.partition.split(","))}
        partitions = [name for name in ground.other_partitions if name in ours]
        yield from self.leak(partitions, [name for name in ground.other_qos if name in used])
