"""One cluster's job records and account tree, and how far it has been read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from fairsteer.model.activity import Activity
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.sightings import places
from fairsteer.model.times import Span
from fairsteer.store import bulk, tables
from fairsteer.store.database import Database
from fairsteer.store.saving import Saving

_JOBS = tables.jobs
_ENDED = _JOBS.c.end_time.is_not(None)
_FOREVER = 2**62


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
    first_time: int | None = None
    revision: int | None = None
    """Goes up whenever records are saved."""
    jobs_from: int | None = None
    """Retention has dropped records of the time before this. The next two say so of their tables."""
    cycles_from: int | None = None
    journal_from: int | None = None
    jobs_cut_to: int | None = None
    """The furthest that `jobs_from` has been. An import moves that back, though it may bring only a part."""
    thinned_to: int | None = None
    """The number of the last cycle whose detail has been thinned."""


_MARKS = select(*(tables.clusters.c[name] for name in Marks._fields)).where(
    tables.clusters.c.cluster == bindparam("name")
)


class _Recent(NamedTuple):
    """A copy of the open records and of those that ended from `since` on."""

    revision: int | None
    since: int
    jobs: JobTable


def cluster_names(database: Database) -> list[str]:
    with database.reading() as connection:
        return sorted(connection.scalars(select(tables.clusters.c.cluster)))


class JobStore:
    def __init__(self, database: Database, cluster: str) -> None:
        self.database, self.cluster = database, cluster
        self._mine = _JOBS.c.cluster == cluster
        self._recent: _Recent | None = None

    def save(self, jobs: Iterable[Job], *, fresh: bool = False, **marks: int | None) -> int:
        """Stores records and marks in one transaction, and returns how many records were new or changed.

        A record from a file never takes a job back to an earlier stage; a `fresh` one is simply right.
        """
        with self.database.transaction() as connection:
            saving, recent = Saving(self.database, connection, self.cluster).begin(), self._recent
            if recent and (recent.revision or 0) + 1 != saving.revision:
                recent = None
            for piece in JobTable.of(jobs).replaced(cluster=self.cluster).pieces(4 * bulk.PIECE):
                written = saving.add(piece, fresh=fresh, known=recent.jobs if recent else NO_JOBS)
                if recent and written:
                    both = [recent.jobs.where(places(recent.jobs, written) < 0), written]
                    recent = recent._replace(jobs=_from(JobTable.joined(both), recent.since).compact())
            saving.finish()
            if marks:
                self.write_marks(connection, **marks)
        self._recent = recent._replace(revision=saving.revision) if recent else None
        return saving.new + saving.changed

    def recent(self, since: int | None = None) -> JobTable:
        """The open records, and those that ended from `since` on, by default as far back as last time.

        They are kept in memory until somebody else saves, so a cycle does not read its queue again.
        """
        held = self._recent
        since = (held.since if held else _FOREVER) if since is None else since
        with self.database.pinned():
            revision = self.marks().revision
            if held is None or held.revision != revision:
                held = _Recent(revision, _FOREVER, JobTable.joined(self._read(tables.IS_OPEN)))
            if since != held.since:
                older = self.ended(Span(since, held.since)) if since < held.since else ()
                held = _Recent(revision, since, JobTable.joined([_from(held.jobs, since), *older]).compact())
        self._recent = held
        return held.jobs

    def still_open(self) -> JobTable:
        recent = self.recent()
        return recent.where(~recent.has("end"))

    def overlapping(self, span: Span) -> Iterator[JobTable]:
        """Every record that waited or ran within `span`, a bounded number at a time."""
        if self._recent and self._recent.since <= span.start:
            yield self.recent().overlapping(span)
            return
        early = _JOBS.c.first_time < span.end
        with self.database.snapshot() as connection:
            for rows in ((_JOBS.c.last_time >= span.start, _ENDED), (tables.IS_OPEN,)):
                with closing(bulk.read(connection, self._mine, early, *rows)) as pieces:
                    yield from pieces

    def ended(self, within: Span, came_before: int = _FOREVER) -> Iterator[JobTable]:
        return self._read(*self._ending(within, came_before), _ENDED)

    def count_ended(self, within: Span, came_before: int, most: int) -> int:
        some = select(_JOBS.c.last_time).where(self._mine, *self._ending(within, came_before), _ENDED)
        with self.database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(some.limit(most).subquery())) or 0

    def _ending(self, within: Span, came_before: int) -> tuple[ColumnElement[bool], ...]:
        last = _JOBS.c.last_time
        return (last >= within.start, last < within.end, _JOBS.c.first_time < came_before)

    def reservations(self) -> JobTable:
        return JobTable.joined(self._read(tables.IS_RESERVATION))

    def by_id(self, *job_ids: str) -> JobTable:
        return JobTable.joined(self._read(_JOBS.c.job_id.in_(job_ids)))

    def runs_of(self, job_id: str) -> JobTable:
        """By the id that a user would give. PBS adds its server, a subjob's index and a rerun's start."""
        column, head = _JOBS.c.job_id, job_id.partition(".")[0]
        starts = [f"{head}.", f"{head.removesuffix('[]')}["]
        ranges = ((column >= start, column < f"{start}\x7f") for start in starts)
        return JobTable.joined([self.by_id(head), *(p for each in ranges for p in self._read(*each))])

    def last_seen_at(self, moments: Sequence[int]) -> JobTable:
        return JobTable.joined(self._read(_JOBS.c.last_time.in_(moments)))

    def _read(self, *conditions: ColumnElement[bool]) -> Iterator[JobTable]:
        with (
            self.database.snapshot() as connection,
            closing(bulk.read(connection, self._mine, *conditions)) as pieces,
        ):
            yield from pieces

    def extent(self) -> Span | None:
        marks = self.marks()
        first = marks.first_time and max(marks.first_time, marks.jobs_from or 0)
        with self.database.reading() as connection:
            last = connection.scalar(select(func.max(_JOBS.c.last_time)).where(self._mine))
        return None if first is None or last is None else Span(min(first, last), last)

    def dropped_before(self, *, ever: bool = False) -> int | None:
        return self.marks().jobs_cut_to if ever else self.marks().jobs_from

    def activity(self) -> Activity:
        table = tables.job_days
        with self.database.reading() as connection:
            rows = connection.execute(select(table).where(table.c.cluster == self.cluster)).all()
        return Activity(Counter({r.day: r.submitted for r in rows}), Counter({r.day: r.ended for r in rows}))

    def tree(self) -> dict[str, str]:
        """Accounts that have been deleted stay in it, so that their past use keeps its domain."""
        table = tables.accounts
        query = select(table.c.name, table.c.parent).where(table.c.cluster == self.cluster)
        with self.database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query).all()}

    def save_tree(self, tree: AccountTree) -> dict[str, str]:
        """Returns the whole stored tree."""
        table, stored = tables.accounts, self.tree()
        changed = [name for name, parent in tree.items() if stored.get(name) != parent]
        if changed:
            rows = [{"cluster": self.cluster, "name": name, "parent": tree[name]} for name in changed]
            with self.database.transaction() as connection:
                connection.execute(self.database.upsert(table, "parent"), rows)
                if not stored or any(name in stored for name in changed):
                    # An account that moves takes its past to another domain. A new one has no past.
                    self.write_marks(connection, windows_basis=None)
        return stored | dict(tree)

    def marks(self) -> Marks:
        with self.database.reading() as connection:
            return Marks(*(connection.execute(_MARKS, {"name": self.cluster}).first() or ()))

    def write_marks(self, connection: Connection, **marks: int | str | None) -> None:
        upsert = self.database.upsert(tables.clusters, *marks)
        connection.execute(upsert, {"cluster": self.cluster, **marks})


def _from(jobs: JobTable, since: int) -> JobTable:
    return jobs.overlapping(Span(since, _FOREVER))
