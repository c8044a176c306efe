"""Job records, the account tree, and how far each cluster has been read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, case, func, or_, select, true

from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import Job, JobKey, Size, first_moment, last_moment
from fairsteer.model.times import Span
from fairsteer.store import tables
from fairsteer.store.database import Database

_BATCH = 2000
_JOBS = tables.jobs
_RENAMED = {"user": "user_name", "partition": "partition_name", "group": "group_name"} | {
    name: f"{name}_time" for name in ("submit", "eligible", "start", "end")
}
_SIZE_AT = Job._fields.index("size")
_SIZE_END = _SIZE_AT + len(Size._fields)
_NAMES = [_RENAMED.get(n, n) for n in (*Job._fields[:_SIZE_AT], *Size._fields, *Job._fields[_SIZE_AT + 1 :])]
_SELECT = select(*(_JOBS.c[name] for name in _NAMES))


class Marks(NamedTuple):
    polled_from: int | None = None
    polled_to: int | None = None
    """Accounting has been read, without gaps, from `polled_from` up to here."""
    rescanned_at: int | None = None
    changed_from: int | None = None
    """The earliest time touched by a record stored since the usage windows were last worked out."""
    windows_to: int | None = None
    windows_basis: str | None = None
    paused: str | None = None
    """Why writing is paused."""


@dataclass(frozen=True)
class JobStore:
    database: Database
    cluster: str | None
    """None reads all clusters."""

    def save(self, jobs: Iterable[Job], *, fresh: bool = False, **marks: int | None) -> int:
        """Stores records and marks in one transaction, and returns how many records were new or changed.

        A record from a file never takes a job back to an earlier stage; a `fresh` one is simply right.
        """
        changed, stream = 0, iter(jobs)
        with self.database.transaction() as connection:
            while batch := list(islice(stream, _BATCH)):
                changed += self._save(connection, batch, fresh)
            if marks:
                self.write_marks(connection, **marks)
        return changed

    def _save(self, connection: Connection, batch: list[Job], fresh: bool) -> int:
        stored: dict[JobKey, Job] = {}
        for cluster in {job.cluster for job in batch}:
            ids = list({job.job_id for job in batch if job.cluster == cluster})
            query = _SELECT.where(_JOBS.c.cluster == cluster, _JOBS.c.job_id.in_(ids))
            stored |= {job.key: job for job in _jobs(connection.execute(query).all())}
        latest: dict[JobKey, Job] = {}
        for job in batch:
            known = latest.get(job.key) or stored.get(job.key)
            if known is None or fresh or job.supersedes(known):
                # Only the queue tells that a job was blocked, and a job that has left is no longer in it.
                left_blocked = known and known.blocked and job.start is None and job.end is not None
                latest[job.key] = job._replace(blocked=True) if left_blocked else job
        changed = [job for key, job in latest.items() if stored.get(key) != job]
        if changed:
            upsert = self.database.upsert(_JOBS, *(c.name for c in _JOBS.c if not c.primary_key))
            connection.execute(upsert, [_row(job) for job in changed])
            self._note_change(connection, changed + [stored[job.key] for job in changed if job.key in stored])
        return len(changed)

    def _note_change(self, connection: Connection, jobs: list[Job]) -> None:
        rows = [
            {"cluster": name, "changed_from": min(first_moment(job) for job in jobs if job.cluster == name)}
            for name in {job.cluster for job in jobs}
        ]
        connection.execute(self.database.upsert(tables.clusters, changed_from=_earlier), rows)

    def overlapping(self, span: Span) -> list[Job]:
        """Every record that waited or ran within `span`."""
        alive = or_(_JOBS.c.last_time >= span.start, _JOBS.c.end_time.is_(None))
        return self._select(and_(alive, _JOBS.c.first_time < span.end))

    def still_open(self) -> list[Job]:
        return self._select(_JOBS.c.end_time.is_(None))

    def by_id(self, job_id: str) -> list[Job]:
        return self._select(_JOBS.c.job_id == job_id)

    def _select(self, condition: ColumnElement[bool]) -> list[Job]:
        with self.database.reading() as connection:
            return list(_jobs(connection.execute(_SELECT.where(self._mine(_JOBS), condition)).all()))

    def extent(self) -> Span | None:
        query = select(func.min(_JOBS.c.first_time), func.max(_JOBS.c.last_time))
        query = query.where(self._mine(_JOBS), _JOBS.c.first_time > 0)
        with self.database.reading() as connection:
            first, last = connection.execute(query).one()
        return None if first is None else Span(first, last)

    def clusters(self) -> list[str]:
        with self.database.reading() as connection:
            return sorted(connection.scalars(select(tables.clusters.c.cluster)))

    def tree(self) -> dict[str, str]:
        """Accounts that have been deleted stay in it, so that their past use keeps its domain."""
        table = tables.accounts
        with self.database.reading() as connection:
            rows = connection.execute(select(table.c.name, table.c.parent).where(self._mine(table)))
            return {row.name: row.parent for row in rows}

    def save_tree(self, tree: AccountTree) -> dict[str, str]:
        """Returns the whole stored tree."""
        table, stored = tables.accounts, self.tree()
        moved = [name for name, parent in tree.items() if stored.get(name) != parent]
        if moved:
            upsert = self.database.upsert(table, "parent")
            with self.database.transaction() as connection:
                connection.execute(
                    upsert, [{"cluster": self.cluster, "name": n, "parent": tree[n]} for n in moved]
                )
        return stored | dict(tree)

    def marks(self) -> Marks:
        table = tables.clusters
        query = select(*(table.c[name] for name in Marks._fields)).where(table.c.cluster == self.cluster)
        with self.database.reading() as connection:
            return Marks(*(connection.execute(query).first() or ()))

    def write_marks(self, connection: Connection, **marks: int | str | None) -> None:
        upsert = self.database.upsert(tables.clusters, *marks)
        connection.execute(upsert, {"cluster": self.cluster, **marks})

    def _mine(self, table: Any) -> ColumnElement[bool]:
        return true() if self.cluster is None else and_(table.c.cluster == self.cluster)


def _earlier(old: Any, new: Any) -> Any:
    return case((old < new, old), else_=new)


def _row(job: Job) -> dict[str, Any]:
    row = dict(zip(_NAMES, (*job[:_SIZE_AT], *job.size, *job[_SIZE_AT + 1 :]), strict=True))
    return row | {"first_time": first_moment(job), "last_time": last_moment(job)}


def _jobs(rows: Iterable[Any]) -> Iterator[Job]:
    for row in map(tuple, rows):
        yield Job._make((*row[:_SIZE_AT], Size._make(row[_SIZE_AT:_SIZE_END]), *row[_SIZE_END:]))
