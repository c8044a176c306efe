"""One cluster's volumes, each read from the store once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from fairsteer.control.class_hours import ClassMeter
from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Flow
from fairsteer.control.meter import Meter
from fairsteer.control.plain import Plain
from fairsteer.control.runs import AsOf, Runs
from fairsteer.control.tally import Tally
from fairsteer.model.jobtable import JobTable
from fairsteer.model.shares import Vector
from fairsteer.model.times import Span
from fairsteer.model.volume import Volume
from fairsteer.policy.matching import Matcher
from fairsteer.store import volumes
from fairsteer.store.jobs import JobStore
from fairsteer.store.volumes import Spine

_THREADS = 2
_MOST_HELD = 15_000_000
"""Records, at about 40 bytes each."""


class Shelved(NamedTuple):
    """The records that waited or ran within a stretch. The volumes are counted on other cores."""

    plain: list[Plain]
    others: JobTable
    """With the records that are still open."""

    def tally(self, span: Span, as_of: AsOf, runs_of: Callable[[JobTable], Runs]) -> Tally:
        if not (self.plain or self.others):
            return Tally.of_nothing()
        with ThreadPoolExecutor(_THREADS) as pool:
            coming = pool.map(lambda plain: plain.tally(span, as_of), self.plain)
            others, parts = Tally.of(runs_of(self.others), span), list(coming)
        crossing = runs_of(JobTable.joined(jobs for _, jobs in parts))
        return Tally.added([others, Tally.of(crossing, span), *(tally for tally, _ in parts)])

    def add_to(self, flow: Flow, matcher: Matcher, runs_of: Callable[[JobTable], Runs]) -> None:
        if not (self.plain or self.others):
            return
        with ThreadPoolExecutor(_THREADS) as pool:
            coming = pool.map(lambda plain: plain.flow(flow.grid, matcher), self.plain)
            runs = runs_of(self.others)
            flow.add(runs, domains_of(runs.jobs.arrow, matcher))
            for part in coming:
                flow.add_flow(part)

    def class_hours(self, classes: ClassMeter, runs_of: Callable[[JobTable], Runs]) -> Vector:
        with ThreadPoolExecutor(_THREADS) as pool:
            parts = list(pool.map(classes.of_plain, self.plain))
        rest = runs_of(JobTable.joined([self.others, *(crossing for _, crossing in parts)]))
        return sum((hours for hours, _ in parts), classes.of_runs(rest))


@dataclass
class Shelf:
    jobs: JobStore
    _held: dict[Spine, Plain] = field(default_factory=dict)

    def overlapping(self, span: Span, meter: Meter) -> Shelved | None:
        """None if any record is missing from the volumes."""
        database, cluster = self.jobs.database, self.jobs.cluster
        with database.pinned(), database.reading() as connection, ThreadPoolExecutor(1) as pool:
            spines = volumes.spines(connection, cluster)
            if not volumes.is_complete(connection, cluster, spines):
                return None
            wanted = [spine for spine in spines if spine.overlaps(span)]
            if sum(spine.records for spine in {*self._held, *wanted}) > _MOST_HELD:
                self._held = {spine: self._held[spine] for spine in wanted if spine in self._held}
            new = [spine for spine in wanted if spine not in self._held]
            unpacked = pool.map(Volume.from_bytes, (volumes.content(connection, cluster, s) for s in new))
            self._held |= {spine: Plain(volume, meter) for spine, volume in zip(new, unpacked, strict=True)}
            still_open = self.jobs.still_open()
        for spine in wanted:
            if self._held[spine].meter != meter:
                self._held[spine] = Plain(self._held[spine].volume, meter)
        found = [self._held[spine] for spine in wanted]
        others = [*(plain.volume.others for plain in found), still_open]
        coded = [plain for plain in found if plain.volume.rows.num_rows]
        return Shelved(coded, JobTable.joined(jobs.overlapping(span) for jobs in others))
