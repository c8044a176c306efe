"""How many points of a waiting job's priority are fairsteer's doing."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from fairsteer.control.fair_ranks import factors_with
from fairsteer.model.cluster import QueuedJob, Snapshot, lineage
from fairsteer.model.knobs import Field, Kind, Knob, Value, amount, domain_tag, number
from fairsteer.model.plan import Holding
from fairsteer.model.ranking import Factor, Member, Ranking

_FACTORS = {
    (Kind.ACCOUNT, Field.PRIORITY): Factor.ACCOUNT,
    (Kind.ASSOCIATION, Field.PRIORITY): Factor.ACCOUNT,
    (Kind.QOS, Field.PRIORITY): Factor.QOS,
    (Kind.PARTITION, Field.PRIORITY): Factor.PARTITION,
    (Kind.ACCOUNT, Field.FAIRSHARE): Factor.FAIRSHARE,
    (Kind.JOB, Field.SITE_FACTOR): Factor.JOB,
    (Kind.QUEUE, Field.PRIORITY): Factor.PARTITION,
    (Kind.ENTITY, Field.FAIRSHARE): Factor.FAIRSHARE,
    (Kind.DOMAIN, Field.PRIORITY): Factor.DOMAIN,
}
_SCALED = (Factor.ACCOUNT, Factor.QOS, Factor.PARTITION)
_NUDGE = 1e-6
"""Keeps a sum that should be a whole number from being cut to the one below."""


def factor_of(knob: Knob) -> Factor | None:
    return _FACTORS.get((knob.kind, knob.field))


def in_force(holdings: Iterable[Holding], snapshot: Snapshot) -> dict[Knob, Holding]:
    """What `release` would change. A value that somebody has changed since is theirs, noticed or not."""

    def is_ours(held: Holding) -> bool:
        if held.knob in snapshot.values:
            return snapshot.values[held.knob] == held.written
        return held.knob.kind == Kind.JOB or bool(snapshot.hidden)

    return {h.knob: h for h in holdings if not h.yielded and h.written != h.original and is_ours(h)}


def whole(total: float, least: int = 1) -> int:
    return min(max(math.floor(total + _NUDGE), least), 2**32 - 1)


class Points(NamedTuple):
    """One job's priority in one partition."""

    now: int
    unsteered: int
    by_factor: Mapping[Factor, float]
    coming: float = 0.0
    """What it gains at the scheduler's next calculation, by values that have been written already."""


class _Settings:
    """One set of values: which of them a job gets, and the points that a unit of each is worth."""

    def __init__(self, values: Mapping[Knob, Value], snapshot: Snapshot, ranking: Ranking) -> None:
        self._values, self._tree, self._root = values, snapshot.accounts, ranking.root_priority
        largest = dict.fromkeys(_SCALED, 1) | {Factor.ACCOUNT: max(self._root, 1)}
        for knob, value in values.items():
            if value and (factor := factor_of(knob)) in largest and factor not in ranking.unscaled:
                largest[factor] = max(largest[factor], amount(value))
        self.unit = {
            f: ranking.weights.get(f, 0) / (1 if f in ranking.unscaled else largest[f]) for f in _SCALED
        }

    def value(self, factor: Factor, member: Member, qos: str, partition: str) -> int:
        if factor is Factor.ACCOUNT:
            above = ((Kind.ACCOUNT, name) for name in lineage(member[0], self._tree))
            found = (self._own(*each) for each in ((Kind.ASSOCIATION, "/".join(member)), *above))
            return next((each for each in found if each is not None), self._root)
        if factor is Factor.QOS:
            return max(self._own(Kind.QOS, name) or 0 for name in qos.lower().split(","))
        return self._own(Kind.PARTITION, partition) or self._own(Kind.QUEUE, partition) or 0

    def _own(self, kind: Kind, name: str) -> int | None:
        return number(self._values.get(Knob(kind, name, Field.PRIORITY)))


class Scales:
    """Weighs jobs as they are, and as they would be after `release`.

    `lately` are factors that were written since the scheduler's last calculation may have been. Jobs can
    still carry their points although nothing is held any more.
    """

    def __init__(
        self, snapshot: Snapshot, ranking: Ranking, held: Mapping[Knob, Holding], lately: Collection[Factor]
    ) -> None:
        self._snapshot, self._ranking = snapshot, ranking
        self._jobs = {knob.name: h for knob, h in held.items() if knob.field == Field.SITE_FACTOR}
        self._domains = {domain_tag(knob.name): h for knob, h in held.items() if knob.kind == Kind.DOMAIN}
        moved = {*map(factor_of, held), *lately}
        self._scaled = [factor for factor in _SCALED if factor in moved and ranking.weights.get(factor)]
        now = {**snapshot.values, **{knob: holding.written for knob, holding in held.items()}}
        self._now = _Settings(now, snapshot, ranking)
        self._unsteered = _Settings(now | {knob: h.original for knob, h in held.items()}, snapshot, ranking)
        shares = {
            knob.name: 1 if holding.original is None else amount(holding.original)
            for knob, holding in held.items()
            if knob.field == Field.FAIRSHARE
        }
        weight = ranking.weights.get(Factor.FAIRSHARE, 0) if Factor.FAIRSHARE in moved else 0
        factors = factors_with(shares, ranking.shares, snapshot.accounts) if weight and shares else None
        self._fairshare = {member: weight * factor for member, factor in (factors or {}).items()}
        self.unknown_points = 0 if factors else weight
        """By how much fairshare may have moved any job, where its ranks cannot be worked out."""
        self._known: dict[tuple[str, ...], list[tuple[Factor, float | None, float]]] = {}

    def weigh(self, job: QueuedJob, partition: str) -> Points:
        seen = self._ranking.priorities.get((job.job_id, partition))
        total = seen.total if seen else job.priority
        by_factor: dict[Factor, float] = {}
        if seen and seen.fixed:
            return Points(whole(total), whole(total), by_factor)
        coming = 0.0
        for factor, due, unsteered in self._settings(job, partition):
            if (has := getattr(seen, factor) if seen else due) is not None:
                by_factor[factor] = has - unsteered
                coming += 0.0 if due is None else due - has
        if (held := self._jobs.get(job.handle)) and self._carries(held, seen.job if seen else None):
            by_factor[Factor.JOB] = amount(held.written) - amount(held.original)
        if seen and seen.domain and (held := self._domains.get(job.tag)):
            by_factor[Factor.DOMAIN] = seen.domain - amount(held.original)
        now, unsteered = (whole(n, self._ranking.least) for n in (total, total - sum(by_factor.values())))
        return Points(now, unsteered, by_factor, coming)

    def _carries(self, held: Holding, seen: float | None) -> bool:
        """The tasks of an array can differ, and then only each one's own factor tells."""
        return held.knob in self._snapshot.values or seen == held.written

    def _settings(self, job: QueuedJob, partition: str) -> list[tuple[Factor, float | None, float]]:
        """For each factor, the points by the values now set and by the site's own. Many jobs share these."""
        key = (job.account, job.user, job.qos, job.partition, partition)
        if key not in self._known:
            member = self._member(job)
            self._known[key] = [(f, *self._both(f, member, job.qos, partition)) for f in self._scaled]
            if member in self._fairshare:
                self._known[key].append((Factor.FAIRSHARE, None, self._fairshare[member]))
        return self._known[key]

    def _both(self, factor: Factor, member: Member, qos: str, partition: str) -> tuple[float, float]:
        now, unsteered = (s.value(factor, member, qos, partition) for s in (self._now, self._unsteered))
        if factor is Factor.ACCOUNT and now == unsteered:
            # A site's priority that never reached this user is not one that steering took away.
            now = unsteered = (self._ranking.inherited or {}).get(member, now)
        return now * self._now.unit[factor], unsteered * self._unsteered.unit[factor]

    def _member(self, job: QueuedJob) -> Member:
        """A user's association for the job's partition, if there is one, else the general one."""
        own = (job.account, job.user, job.partition.partition(",")[0])
        exists = Knob(Kind.ASSOCIATION, "/".join(own), Field.PRIORITY) in self._snapshot.values
        return own if exists else (job.account, job.user, "")
