"""Whose limit on GPUs keeps a job from starting: fairsteer's or the site's."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from fairsteer.model.cluster import QueuedJob, Snapshot, Standing, lineage
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.plan import Holding
from fairsteer.model.ranking import Ranking


class Limit(NamedTuple):
    ours: bool
    """It is fairsteer's, and the site's own limits would let the job start."""
    knob: Knob | None = None
    """None if the scheduler names a limit that is not among those read."""
    gpus: int = 0
    in_use: float = 0.0


class Limits:
    def __init__(self, snapshot: Snapshot, ranking: Ranking, held: Mapping[Knob, Holding]) -> None:
        self._snapshot, self._ranking, self._held = snapshot, ranking, held
        self._over, self._binding = cache(self._knobs_over), cache(self._find)
        self._in_use: dict[Knob, float] = defaultdict(float)
        for job in snapshot.queue:
            if job.standing is Standing.RUNNING:
                for knob in self._over(job.account, job.qos, job.partition):
                    self._in_use[knob] += job.size.gpus

    def on(self, job: QueuedJob) -> Limit | None:
        """The scheduler names one reason only, so a cap of ours counts even while it names another."""
        named = job.standing is Standing.CAPPED
        return self._binding(job.account, job.qos, job.partition, job.size.gpus, named)

    def _knobs_over(self, account: str, qos: str, partitions: str) -> list[Knob]:
        names = {qos.lower(), *(self._ranking.partition_qos.get(p, "") for p in partitions.split(","))}
        return [
            *(Knob(Kind.ACCOUNT, name, Field.GPU_CAP) for name in lineage(account, self._snapshot.accounts)),
            *(Knob(Kind.QOS, name, Field.GPU_CAP) for name in sorted(names - {""})),
        ]

    def _find(self, account: str, qos: str, partitions: str, gpus: float, named: bool) -> Limit | None:
        ours, sites = [], []
        for knob in self._over(account, qos, partitions):
            held = self._held.get(knob)
            if held and held.written is not None:
                ours.append(Limit(True, knob, held.written, self._in_use[knob]))
            if (own := held.original if held else self._snapshot.values.get(knob)) is not None:
                sites.append(Limit(False, knob, own, self._in_use[knob]))

        def room(limit: Limit) -> float:
            return limit.gpus - limit.in_use

        our, site = min(ours, key=room, default=None), min(sites, key=room, default=None)
        if not named and not (our and gpus and room(our) < gpus):
            return None
        if site and (room(site) < gpus or not our or room(site) <= room(our)):
            return site if room(site) < gpus else Limit(False)
        return our or Limit(False)
