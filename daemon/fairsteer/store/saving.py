"""Merges sightings of jobs into the store, and keeps all that is derived from the records in step."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Text,
    any_,
    case,
    delete,
    func,
    literal,
    select,
    update,
)

from fairsteer.control.tally import LOOKBACK
from fairsteer.model.activity import Activity
from fairsteer.model.jobs import NODE_FAILURES, RESERVATION
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.sightings import differing, latest, places
from fairsteer.model.times import HOUR
from fairsteer.store import bulk, tables
from fairsteer.store.database import Database
from fairsteer.store.volumes import Binder

_JOBS, _CLUSTERS, _TALLIES = tables.jobs, tables.clusters, tables.tallies
_WHOSE = ("account", "partition", "qos", "project", "group", "eligible", "suspended")
_SIZE = ("gpus", "cpus", "nodes", "billing", "shards", "gpu_types", "start")


@dataclass
class Saving:
    """One cluster's part of one transaction. Call `begin`, then `add` any number of times, then `finish`."""

    database: Database
    connection: Connection
    cluster: str
    revision: int = 0
    """Counts the transactions that have saved to this cluster, this one included."""
    new: int = 0
    changed: int = 0
    _activity: Activity = field(default_factory=Activity)
    _earliest: dict[str, int] = field(default_factory=dict)
    _all_new: bool = True
    _jobs_from: int | None = None
    binder: Binder = field(init=False)

    def begin(self) -> "Saving":
        """Other writers of the cluster's records wait from here on."""
        counting = self.database.upsert(_CLUSTERS, revision=lambda old, _: func.coalesce(old, 0) + 1)
        row = {"cluster": self.cluster, "revision": 1}
        marks = counting.returning(_CLUSTERS.c.revision, _CLUSTERS.c.jobs_from)
        self.revision, self._jobs_from = self.connection.execute(marks, row).one()
        self.binder = Binder(self.connection, self.cluster, self.revision)
        return self

    def add(self, sightings: JobTable, *, fresh: bool = False, known: JobTable = NO_JOBS) -> JobTable:
        """Returns the records as written. `known` are stored records that need not be read again."""
        sightings = latest(sightings, fresh=fresh)
        if self._all_new and not fresh and self._insert_if_new(sightings):
            self._account_for(sightings, NO_JOBS, NO_JOBS)
            return sightings
        at = places(sightings, known)
        unknown = sightings.where(at < 0)
        stored = self._stored(unknown)
        found = places(unknown, stored)
        new = unknown.where(found < 0)
        before = JobTable.joined([known.take(at[at >= 0]), stored.take(found[found >= 0])])
        seen = JobTable.joined([sightings.where(at >= 0), unknown.where(found >= 0)])
        self._all_new = not before
        differs = differing(before, seen)
        before = before.where(differs)
        after = latest(JobTable.joined([before, seen.where(differs)]), fresh=fresh)
        differs = differing(before, after)
        before, after = before.where(differs), after.where(differs)
        written = JobTable.joined([new, after])
        if written:
            (bulk.overwrite if after else bulk.insert)(self.connection, written)
            self._account_for(new, before, after)
        return written

    def forget(self, gone: JobTable) -> None:
        """For ended records that the caller deletes."""
        self._activity.add(gone, -1)
        self.binder.replace(gone, NO_JOBS)
        self._drop_tallies(NO_JOBS, gone)

    def finish(self) -> None:
        if self._earliest:
            rules = dict.fromkeys(sorted(self._earliest), _earlier)
            self.connection.execute(
                self.database.upsert(_CLUSTERS, **rules), {"cluster": self.cluster, **self._earliest}
            )
        submitted, ended = self._activity.submitted, self._activity.ended
        days = [
            {"cluster": self.cluster, "day": day, "submitted": submitted[day], "ended": ended[day]}
            for day in sorted({*submitted, *ended})
            if submitted[day] or ended[day]
        ]
        if days:
            self.connection.execute(self.database.upsert(tables.job_days, submitted=_sum, ended=_sum), days)
        self.binder.finish()

    def _insert_if_new(self, jobs: JobTable) -> bool:
        """A first import finds nothing stored, and looking would take as long as the writing."""
        try:
            with self.connection.begin_nested():
                bulk.insert(self.connection, jobs)
        except self.connection.dialect.loaded_dbapi.IntegrityError:
            return False
        return True

    def _stored(self, jobs: JobTable) -> JobTable:
        """Every stored record that has the id of one of these."""
        if not jobs:
            return NO_JOBS
        ids = pc.unique(jobs.arrow["job_id"]).to_pylist()
        named: ColumnElement[bool]
        if self.connection.dialect.name == "sqlite":
            listed = func.json_each(json.dumps(ids, ensure_ascii=False)).table_valued("value")
            named = _JOBS.c.job_id.in_(select(listed.c.value))
        else:
            named = _JOBS.c.job_id == any_(literal(ids, ARRAY(Text)))
        return JobTable.joined(bulk.read(self.connection, _JOBS.c.cluster == self.cluster, named))

    def _account_for(self, new: JobTable, before: JobTable, after: JobTable) -> None:
        self.new += len(new)
        self.changed += len(after)
        written = JobTable.joined([new, after])
        self._activity.add(written)
        self._activity.add(before, -1)
        moments = {
            "first_time": written.first,
            "changed_from": np.concatenate([new.first, _changed_from(before, after)]),
        }
        for name, values in moments.items():
            if values.any():
                self._earliest[name] = int(values[values > 0].min(initial=self._earliest.get(name, 2**62)))
        self._note_returned(new)
        self.binder.replace(before, written)
        self._drop_tallies(new, JobTable.joined([before, written]))

    def _note_returned(self, new: JobTable) -> None:
        """Records that retention dropped have been imported or polled again, so reports may use them."""
        if self._jobs_from and (back := new.where(new.has("end") & (new.last < self._jobs_from - LOOKBACK))):
            first, marks = int(back.first.min()), _CLUSTERS.c
            lowered = case((marks.first_time >= first, None), else_=_earlier(marks.jobs_from, first))
            mine = (marks.cluster == self.cluster, marks.jobs_from.is_not(None))
            self.connection.execute(update(_CLUSTERS).where(*mine).values(jobs_from=lowered))

    def _drop_tallies(self, new: JobTable, versions: JobTable) -> None:
        """A tally holds the records that had ended before its horizon, and is wrong once one changes."""
        ended = versions.has("end")
        # A reservation changes what the jobs in it count for.
        reserved = new.first[new.among("state", [RESERVATION])]
        first = np.concatenate([versions.first[ended], reserved])
        last = np.concatenate([versions.last[ended], reserved])
        if not len(last):
            return
        mine = _TALLIES.c.cluster == self.cluster
        bounds = (_TALLIES.c.start_time, _TALLIES.c.end_time, _TALLIES.c.horizon)
        kept = self.connection.execute(select(*bounds).where(mine, _TALLIES.c.horizon > int(last.min())))
        for start, end, horizon in kept.all():
            if len(reserved) or ((last >= start) & (last < horizon) & (first < end)).any():
                same = {"start_time": start, "end_time": end, "horizon": horizon}
                self.connection.execute(delete(_TALLIES).where(mine).filter_by(**same))


def _changed_from(before: JobTable, after: JobTable) -> Any:
    """From when each record tells a different story. One that has only moved on in life keeps its past."""
    if not before:
        return before.first
    waited = ~before.has("start")
    moved_on = ~before.has("end") & (after.last >= before.last) & ~differing(before, after, _WHOSE)
    moved_on &= (waited | ~differing(before, after, _SIZE)) & (after.numbers("suspended") == 0)
    moved_on &= ~after.among("state", NODE_FAILURES)
    left_queue = np.fmin(after.numbers("start"), after.numbers("end") - HOUR)
    since = np.where(waited, np.nan_to_num(left_queue), before.last).astype(np.int64)
    return np.where(moved_on, since, np.minimum(before.first, after.first))


def _earlier(old: Any, new: Any) -> Any:
    return case((old < new, old), else_=new)


def _sum(old: Any, new: Any) -> Any:
    return old + new
