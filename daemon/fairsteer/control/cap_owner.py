"""Whose limit on GPUs keeps a job from starting: fairsteer's or the site's."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fairsteer.model.cluster import QueuedJob, Snapshot, Standing, caps_over
from fairsteer.model.knobs import ANY_OTHER, Field, Kind, Knob, Value, amount, number
from fairsteer.model.plan import Holding
from fairsteer.model.ranking import Ranking


class Limit(NamedTuple):
    ours: bool
    """It is fairsteer's, and the site's own limits would let the job start."""
    knob: Knob | None = None
    """None if the scheduler names a limit that is not among those read."""
    gpus: int = 0
    in_use: float = 0.0


def site_cap(knob: Knob, own: Value, values: Mapping[Knob, Value]) -> Value:
    """The limit that the site has on an object. PBS has a general one for those without their own."""
    return values.get(knob._replace(name=ANY_OTHER)) if own is None else own


class Limits:
    def __init__(self, snapshot: Snapshot, ranking: Ranking, held: Mapping[Knob, Holding]) -> None:
        self._snapshot, self._ranking, self._held = snapshot, ranking, held
        self._knobs: dict[tuple[str, ...], list[Knob]] = {}
        self._in_use: dict[Knob, float] = defaultdict(float)
        for job in snapshot.queue:
            if job.standing is Standing.RUNNING:
                for knob in self._over(job):
                    self._in_use[knob] += job.size.gpus

    def on(self, job: QueuedJob) -> Limit | None:
        """The scheduler names one reason only, so a cap of ours counts even while it names another."""
        return self._find(self._over(job), job.size.gpus, job.standing is Standing.CAPPED)

    def _over(self, job: QueuedJob) -> list[Knob]:
        if (key := (job.account, job.qos, job.partition, job.project, job.group)) not in self._knobs:
            names = {self._ranking.partition_qos.get(name, "") for name in job.partition.split(",")}
            more = [Knob(Kind.QOS, name, Field.GPU_CAP) for name in sorted(names - {"", job.qos.lower()})]
            self._knobs[key] = [*caps_over(job, self._snapshot.accounts), *more]
        return self._knobs[key]

    def _find(self, knobs: list[Knob], gpus: float, named: bool) -> Limit | None:
        ours, sites = [], []
        for knob in knobs:
            held = self._held.get(knob)
            if held and held.written is not None:
                ours.append(Limit(True, knob, amount(held.written), self._in_use[knob]))
            own = held.original if held else self._snapshot.values.get(knob)
            if (cap := number(site_cap(knob, own, self._snapshot.values))) is not None:
                sites.append(Limit(False, knob, cap, self._in_use[knob]))

        def room(limit: Limit) -> float:
            return limit.gpus - limit.in_use

        our, site = min(ours, key=room, default=None), min(sites, key=room, default=None)
        if not named and not (our and gpus and room(our) < gpus):
            return None
        if site and (room(site) < gpus or not our or room(site) <= room(our)):
            return site if room(site) < gpus else Limit(False)
        return our or Limit(False)
