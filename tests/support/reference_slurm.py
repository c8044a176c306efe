"""A slow, plain scheduler to hold the simulator against: second by second, over the whole queue."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count, groupby

import numpy as np

from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Field, Kind, Knob


def fair_tree(parents, shares, usage, user_fairshare=True):
    """Each user's factor, by the walk in Slurm's Fair Tree page. A user is an (account, name) in `usage`."""
    parents = parents | {user: user[0] for user in usage}

    def children(node):
        return [child for child, parent in parents.items() if parent == node]

    def used(node):
        return usage[node] if node in usage else sum(map(used, children(node)))

    def has_users(node):
        return node in usage or any(map(has_users, children(node)))

    def level_fairshare(node):
        if not user_fairshare and parents[node] != "root":
            return 1
        if not shares.get(node, 1):
            return 0
        share = shares.get(node, 1) / sum(shares.get(other, 1) for other in children(parents[node]))
        return 1 / float(np.float32(used(node) / used(parents[node]) / share)) if used(node) else math.inf

    def walk(siblings):
        """Groups of users of equal rank, the best first."""
        groups = []
        ordered = sorted(filter(has_users, siblings), key=level_fairshare, reverse=True)
        for _, tied in groupby(ordered, level_fairshare):
            tied = list(tied)
            best, *rest = walk([child for node in tied for child in children(node)]) or [[]]
            groups += [[node for node in tied if node in usage] + best, *rest]
        return groups

    factors = {}
    for group in walk(children("root")):
        factors |= dict.fromkeys(group, Fraction(len(usage) - len(factors), len(usage)))
    return factors


def best_fit(free, job):
    """GPUs by node, or None."""
    gpus, nodes, taken = job.gpus, min(int(job.given.size.nodes), job.gpus), {}
    for number in range(nodes):
        part = gpus // nodes + (number < gpus % nodes)
        able = [node for node in range(len(free)) if free[node] >= part and node not in taken]
        if not able:
            return None
        taken[min(able, key=free.__getitem__)] = part
    while not nodes and gpus:
        rest = [node for node in range(len(free)) if node not in taken]
        if not rest:
            return None
        able = [node for node in rest if free[node] >= gpus]
        node = min(able, key=free.__getitem__) if able else max(rest, key=free.__getitem__)
        taken[node] = min(gpus, free[node])
        gpus -= taken[node]
    return taken


@dataclass(eq=False)
class Task:
    given: Job
    eligible: int
    left: int
    gpus: int
    start: int | None = None
    ticket: int = 0
    site_factor: int = 0
    known: dict = field(default_factory=dict)
    """The knobs as they were when its priority was last worked out."""
    taken: dict = field(default_factory=dict)

    @property
    def deadline(self):
        return self.start + math.ceil(self.given.timelimit)


class Reference:
    def __init__(self, trace, nodes, gpus_per_node, tree, patience, site, calendar):
        self.empty, self.tree, self.patience = [gpus_per_node] * nodes, tree, patience
        self.site, self.calendar, self.period = site, calendar, None
        jobs = sorted(trace, key=lambda job: job.submit)
        self.coming = [Task(j, j.submit, math.ceil(j.runtime), math.ceil(j.size.gpus)) for j in jobs]
        self.delayed, self.waiting, self.running, self.runs = [], [], [], []
        self.values = {Knob(Kind.PARTITION, job.partition, Field.PRIORITY): 1 for job in trace}
        self.usage, self.fresh = {(job.account, job.user): 0 for job in trace}, Counter()
        self.now, self.tickets, self.lost = -1, count(), 0

    def advance(self, to):
        self.settle()
        while self.now < to:
            self.now += 1
            for job in self.running:
                self.fresh[job.given.account, job.given.user] += job.gpus
            if self.now % self.site.calc_period == 0:
                self.calculate()
            self.finish()
            self.admit()
            self.settle()
            if impatient := [job for job in self.waiting if self.now - job.eligible == self.patience]:
                for job in impatient:
                    self.leave(job, "CANCELLED")
                self.settle()

    def write(self, knob, value):
        if knob.kind == Kind.JOB:
            job = next(job for job in self.waiting if job.given.job_id == knob.name)
            job.site_factor, job.known = value, dict(self.values)
        else:
            self.values[knob] = value
            if self.now == self.tick:
                self.tell_all()

    def tell_all(self):
        for job in self.waiting:
            job.known = dict(self.values)

    def requeue(self, job):
        ran, interval = self.now - job.start, self.site.checkpoint
        kept = ran // interval * interval if interval else 0
        self.leave(job, "REQUEUED")
        self.lost += (ran - kept) * job.gpus
        job.left, job.eligible = job.left - kept, self.now + self.site.requeue_delay
        self.delayed.append(job)

    def calculate(self):
        decay = 0.5 ** (self.site.calc_period / self.site.half_life) if self.site.half_life else 1
        self.usage = {user: used * decay + self.fresh.pop(user, 0) for user, used in self.usage.items()}
        if self.period is None or self.now >= self.period.end:
            before, self.period = self.period, self.calendar(self.now)
            for account, share in self.period.shares.items():
                if before is None or share != before.shares[account]:
                    self.values[Knob(Kind.ACCOUNT, account, Field.FAIRSHARE)] = share
            if self.period.reset:
                self.usage = dict.fromkeys(self.usage, 0)
        self.tell_all()
        shares = {knob.name: value for knob, value in self.values.items() if knob.field == Field.FAIRSHARE}
        self.tick, self.factors = self.now, fair_tree(self.tree, shares, self.usage, self.site.user_fairshare)

    def finish(self):
        done = [job for job in self.running if self.now in (job.start + job.left, job.deadline)]
        for job in done:
            self.leave(job, "COMPLETED" if self.now == job.start + job.left else "TIMEOUT")
        return done

    def admit(self):
        back = sorted(self.delayed, key=lambda job: (job.given.submit, int(job.given.job_id)))
        for job in [*back, *self.coming]:
            if job.eligible == self.now:
                (self.delayed if job in back else self.coming).remove(job)
                job.ticket, job.known = next(self.tickets), dict(self.values)
                self.waiting.append(job)
        for job in [*self.waiting, *self.delayed]:
            if job.given.end == self.now:
                self.leave(job, "CANCELLED")
        for job in [job for job in self.waiting if not job.gpus]:
            self.begin(job, {})

    def settle(self):
        self.schedule()
        while self.finish():
            self.schedule()

    def leave(self, job, state):
        self.runs.append((job.given.job_id, job.start, self.now, state))
        next(jobs for jobs in (self.waiting, self.running, self.delayed) if job in jobs).remove(job)
        job.start = None

    def begin(self, job, taken):
        self.waiting.remove(job)
        self.running.append(job)
        job.start, job.taken = self.now, taken

    def lineage(self, account):
        return [account, *self.lineage(self.tree[account])] if account in self.tree else []

    def priority(self, job):
        site, given = self.site, job.given

        def part(kinds, knobs):
            """The first of `knobs` that is set, over the largest of its kind."""
            alike = [v or 0 for k, v in job.known.items() if k.kind in kinds and k.field == Field.PRIORITY]
            own = (job.known.get(Knob(kind, name, Field.PRIORITY)) for kind, name in knobs)
            return Fraction(next((value for value in own if value is not None), 0), max([1, *alike]))

        line = [(Kind.ASSOCIATION, f"{given.account}/{given.user}/{given.partition}")]
        line += [(Kind.ACCOUNT, account) for account in self.lineage(given.account)]
        points = (
            job.site_factor
            + site.age_weight * min(Fraction(max(self.tick - job.eligible, 0), site.max_age), 1)
            + site.fairshare_weight * self.factors[given.account, given.user]
            + site.association_weight * part((Kind.ACCOUNT, Kind.ASSOCIATION), line)
            + site.qos_weight * part([Kind.QOS], [(Kind.QOS, given.qos)])
            + site.partition_weight * part([Kind.PARTITION], [(Kind.PARTITION, given.partition)])
        )
        return max(1, int(points))

    def within_limits(self, job):
        def within(limit, counts):
            return limit is None or sum(j.gpus for j in [job, *self.running] if counts(j.given)) <= limit

        qos, user = job.given.qos, job.given.user
        if not within(self.site.user_gpus.get(qos), lambda j: (j.qos, j.user) == (qos, user)):
            return False
        if (cap := self.values.get(Knob(Kind.QOS, qos, Field.GPU_CAP))) is not None:
            return within(cap, lambda j: j.qos == qos)
        return all(
            within(
                self.values.get(Knob(Kind.ACCOUNT, account, Field.GPU_CAP)),
                lambda j, account=account: account in self.lineage(j.account),
            )
            for account in self.lineage(job.given.account)
        )

    def free_at(self, moment):
        holding = [job for job in self.running if moment is None or job.deadline > moment]
        return [gpus - sum(job.taken.get(node, 0) for job in holding) for node, gpus in enumerate(self.empty)]

    def schedule(self):
        while self.start_one():
            pass

    def start_one(self):
        free = self.free_at(None)
        if not any(best_fit(free, job) for job in self.waiting):
            return False
        able = [job for job in self.waiting if best_fit(self.empty, job) and self.within_limits(job)]
        first, *rest = sorted(able, key=lambda job: (-self.priority(job), job.ticket)) or [None]
        if first is None:
            return False
        if taken := best_fit(free, first):
            self.begin(first, taken)
            return True
        rest = rest[: self.site.depth]
        if self.site.reservations > 1:
            return self.start_one_around_many([first, *rest], free)
        shadow = min(job.deadline for job in self.running if best_fit(self.free_at(job.deadline), first))
        later = self.free_at(shadow)
        reserved = best_fit(later, first) if first.given.size.nodes else {}
        spare = [min(free[node], later[node] - reserved.get(node, 0)) for node in range(len(free))]
        for job in rest:
            if self.now + math.ceil(job.given.timelimit) <= shadow:
                taken = best_fit(free, job)
            else:
                taken = job.gpus + first.gpus <= sum(later) and best_fit(spare, job)
            if taken:
                self.begin(job, taken)
                return True
        return False

    def start_one_around_many(self, ordered, free):
        used = Counter()
        for job in self.running:
            used.update(dict.fromkeys(range(self.now, job.deadline), job.gpus))
        for number, job in enumerate(ordered):
            spans = (range(start, start + math.ceil(job.given.timelimit)) for start in count(self.now))
            span = next(span for span in spans if all(used[t] + job.gpus <= sum(self.empty) for t in span))
            if span.start == self.now:
                self.begin(job, best_fit(free, job))
                return True
            if number < self.site.reservations:
                used.update(dict.fromkeys(span, job.gpus))
        return False
