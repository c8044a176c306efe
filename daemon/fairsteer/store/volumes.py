"""A second, packed copy of the ended records, from which a report adds up millions in a second or two.

It is only a cache. `Binder` keeps it in step within the transaction that saves the records, and makes it
anew if it finds any missing. Until then, readers use the records themselves.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate, pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select

from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import places
from fairsteer.model.times import Span
from fairsteer.model.volume import Volume
from fairsteer.store import bulk, tables

FULL = 400_000
"""About how many records a volume holds at most."""
MOST_THIN = 24
"""How many volumes may be less than half full before the thinnest are bound into one."""
_TABLE, _DAYS, _JOBS = tables.volumes, tables.job_days, tables.jobs
_SPINES = select(
    *(_TABLE.c[name] for name in ("revision", "part", "records", "first_time", "from_time", "to_time"))
)
_SPINES = _SPINES.where(_TABLE.c.cluster == bindparam("name"))
_ENDED = select(func.sum(_DAYS.c.ended)).where(_DAYS.c.cluster == bindparam("name"))
_FOREVER = 2**62


class Spine(NamedTuple):
    """What is known of a volume without reading it. The content under one revision and part never changes."""

    revision: int
    part: int
    records: int
    first_time: int
    from_time: int
    to_time: int
    """The earliest and the latest of its records' last times, both included."""

    def overlaps(self, span: Span) -> bool:
        return self.to_time >= span.start and self.first_time < span.end


def spines(connection: Connection, cluster: str) -> list[Spine]:
    return sorted(map(Spine._make, connection.execute(_SPINES, {"name": cluster})))


def is_complete(connection: Connection, cluster: str, found: list[Spine]) -> bool:
    return bool(sum(spine.records for spine in found) == (connection.scalar(_ENDED, {"name": cluster}) or 0))


def content(connection: Connection, cluster: str, spine: Spine) -> bytes:
    return bulk.binary(connection, select(_TABLE.c.content).where(*_is(cluster, spine)))


def records_of(connection: Connection, cluster: str, spine: Spine) -> JobTable:
    ids = bulk.binary(connection, select(_TABLE.c.ids).where(*_is(cluster, spine)))
    return Volume.from_bytes(content(connection, cluster, spine), ids).jobs()


def _is(cluster: str, spine: Spine) -> tuple[ColumnElement[bool], ...]:
    return _TABLE.c.cluster == cluster, _TABLE.c.revision == spine.revision, _TABLE.c.part == spine.part


@dataclass
class Binder:
    """One cluster's part of one transaction, during which no other can save that cluster's records."""

    connection: Connection
    cluster: str
    revision: int
    _loose: list[JobTable] = field(default_factory=list)
    _gone: list[JobTable] = field(default_factory=list)
    _packing: list[Future[dict[str, Any]]] = field(default_factory=list)
    _parts: int = 0

    def replace(self, old: JobTable, new: JobTable) -> None:
        """Records as they were stored, and as they are now."""
        if old := old.where(old.has("end")):
            # One that came earlier in this transaction may not be in a volume yet.
            self._loose = [jobs.where(places(jobs, old) < 0) for jobs in self._loose]
            self._gone.append(old)
        self._loose.append(new.where(new.has("end")))
        if max(sum(map(len, self._loose)), sum(map(len, self._gone))) >= FULL:
            self.set_off()

    def set_off(self) -> None:
        """Starts packing what has gathered, on another core if it is much."""
        self._store_packed()
        if self._gone:
            self._take_out(JobTable.joined(self._gone))
        jobs, self._loose, self._gone = JobTable.joined(self._loose), [], []
        if len(jobs) > bulk.PIECE:
            packer = ThreadPoolExecutor(1)
            self._packing.append(packer.submit(_packed, jobs))
            packer.shutdown(wait=False)
        else:
            self._bind(jobs)

    def finish(self) -> None:
        """Once the jobs of each day have been counted."""
        self.set_off()
        self._store_packed()
        found = spines(self.connection, self.cluster)
        thin = sorted(
            (spine for spine in found if spine.records < FULL // 2), key=lambda spine: spine.records
        )
        if not is_complete(self.connection, self.cluster, found):
            self._bind_anew()
        elif len(thin) > MOST_THIN:
            joined = _worth_joining(thin)
            self._rebind(
                joined, JobTable.joined(records_of(self.connection, self.cluster, s) for s in joined)
            )

    def _take_out(self, gone: JobTable) -> None:
        lasts = np.sort(gone.last)
        for spine in spines(self.connection, self.cluster):
            if lasts.searchsorted(spine.from_time) < lasts.searchsorted(spine.to_time, "right"):
                jobs = records_of(self.connection, self.cluster, spine)
                if not (stays := places(jobs, gone) < 0).all():
                    self._rebind([spine], jobs.where(stays))

    def _rebind(self, old: list[Spine], jobs: JobTable) -> None:
        for spine in old:
            self.connection.execute(delete(_TABLE).where(*_is(self.cluster, spine)))
        self._bind(jobs)

    def _bind_anew(self) -> None:
        self.connection.execute(delete(_TABLE).where(_TABLE.c.cluster == self.cluster))
        days = select(_DAYS.c.day, _DAYS.c.ended).where(_DAYS.c.cluster == self.cluster).order_by(_DAYS.c.day)
        edges, held = [-_FOREVER], 0
        for day, ended in self.connection.execute(days).all():
            if held + ended > FULL:
                edges, held = [*edges, day], 0
            held += ended
        mine, last = (_JOBS.c.cluster == self.cluster, _JOBS.c.end_time.is_not(None)), _JOBS.c.last_time
        for start, end in pairwise([*edges, _FOREVER]):
            self._bind(JobTable.joined(bulk.read(self.connection, *mine, last >= start, last < end)))

    def _bind(self, jobs: JobTable) -> None:
        if jobs:
            self._store(_packed(jobs))

    def _store_packed(self) -> None:
        while self._packing:
            self._store(self._packing.pop().result())

    def _store(self, row: dict[str, Any]) -> None:
        self._parts += 1
        key = {"cluster": self.cluster, "revision": self.revision, "part": self._parts}
        self.connection.execute(insert(_TABLE), row | key)


def _packed(jobs: JobTable) -> dict[str, Any]:
    return {
        "records": int((jobs.numbers("end") > 0).sum()),  # As the jobs of each day are counted.
        "first_time": int(jobs.first.min()),
        "from_time": int(jobs.last.min()),
        "to_time": int(jobs.last.max()),
    } | dict(zip(("content", "ids"), Volume.of(jobs).to_bytes(), strict=True))


def _worth_joining(thin: list[Spine]) -> list[Spine]:
    """The thinnest half, and each next one that does not outweigh them. So no record is bound often."""
    totals = list(accumulate(spine.records for spine in thin))

    def fits(at: int) -> bool:
        return at < 2 or (totals[at] <= FULL and (2 * at < len(thin) or thin[at].records <= totals[at - 1]))

    return [thin[at] for at in takewhile(fits, range(len(thin)))]
