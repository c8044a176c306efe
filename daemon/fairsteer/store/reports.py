"""The reports that are kept, with their files. A row is never changed once it is written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from fairsteer.model.times import Span
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.outbox import Delivery, Status, post

Kind = Literal["closed", "scheduled"]
WHOLE = ""
"""In place of a domain, for the whole report."""
_REPORTS, _FILES, _MARKS, _OUTBOX = (
    tables.reports,
    tables.report_files,
    tables.report_marks,
    tables.deliveries,
)


class Kept(NamedTuple):
    kind: Kind
    name: str
    """Of its files, without the ending."""
    clusters: list[str]
    """In alphabetical order."""
    period_start: int
    period_end: int
    as_of: int
    made_at: int
    digest: str
    resource: str
    timezone: str
    hours: dict[str, float]
    """Delivered to each domain, and to `unassigned`."""
    mae: float | None
    attainable_mae: float | None
    edition: int = 1
    tells_revisions: bool = False
    id: int = 0

    @property
    def span(self) -> Span:
        return Span(self.period_start, self.period_end)


class Parcel(NamedTuple):
    """A report that is ready to be kept."""

    kept: Kept
    files: Mapping[tuple[str, str], bytes]
    """By domain and format."""
    deliveries: Sequence[Delivery] = ()


class Marks(NamedTuple):
    closed_to: int
    """Periods that end by then need no more reporting."""
    scheduled_to: int


class ReportStanding(NamedTuple):
    newest: Kept | None
    pending: int
    failed: int
    """Given up on, among the deliveries of the newest closed and the newest scheduled report."""
    pending_since: int | None
    """When the oldest report that still waits to be delivered was made."""


_KEPT = select(*(_REPORTS.c[name] for name in Kept._fields))


def report_standing(database: Database) -> ReportStanding:
    """Over all the store's clusters. It is cheap enough for every scrape."""
    latest = select(func.max(_REPORTS.c.id)).group_by(_REPORTS.c.kind)
    counts = select(func.count(), func.min(_REPORTS.c.made_at)).join_from(_OUTBOX, _REPORTS)
    with database.reading() as connection:
        newest = connection.execute(_KEPT.order_by(_REPORTS.c.id.desc()).limit(1)).first()
        pending, since = connection.execute(counts.where(_OUTBOX.c.status == Status.PENDING)).one()
        given_up = counts.where(_OUTBOX.c.status == Status.FAILED, _OUTBOX.c.report_id.in_(latest))
        failed = connection.execute(given_up).one()[0]
    return ReportStanding(Kept._make(newest) if newest else None, pending, failed, since)


@dataclass(frozen=True)
class ReportStore:
    database: Database
    clusters: Sequence[str] = ()
    """It sees the reports that cover any of these. Without any, it sees all."""

    def kept(self, kind: Kind | None = None) -> list[Kept]:
        """Oldest first."""
        query = _KEPT.where(_REPORTS.c.kind == kind) if kind else _KEPT
        with self.database.reading() as connection:
            return self._mine(map(Kept._make, connection.execute(query.order_by(_REPORTS.c.id))))

    def get(self, number: int) -> Kept | None:
        with self.database.reading() as connection:
            found = self._mine(map(Kept._make, connection.execute(_KEPT.where(_REPORTS.c.id == number))))
        return found[0] if found else None

    def _mine(self, reports: Iterable[Kept]) -> list[Kept]:
        return [kept for kept in reports if not self.clusters or set(kept.clusters) & set(self.clusters)]

    def contents(self) -> dict[int, list[tuple[str, str]]]:
        """The domain and the format of each report's files."""
        found: dict[int, list[tuple[str, str]]] = {}
        with self.database.reading() as connection:
            for row in connection.execute(select(*_FILES.primary_key)):
                found.setdefault(row.report_id, []).append((row.domain, row.format))
        return found

    def files(self, number: int, domain: str = WHOLE) -> dict[str, bytes]:
        """By format."""
        query = select(_FILES.c.format, _FILES.c.content).filter_by(report_id=number, domain=domain)
        with self.database.reading() as connection:
            return {row.format: row.content for row in connection.execute(query)}

    def marks(self) -> Marks | None:
        """The furthest of any cluster, so that adding a cluster neither repeats nor skips a report."""
        query = select(func.max(_MARKS.c.closed_to), func.max(_MARKS.c.scheduled_to))
        with self.database.reading() as connection:
            row = connection.execute(query.where(_MARKS.c.cluster.in_(self.clusters))).one()
        return None if row[0] is None else Marks(*row)

    def keep(self, parcels: Sequence[Parcel], marks: Marks) -> list[Kept]:
        """All or nothing, so that no report is kept without its deliveries, or made twice."""
        with self.database.transaction() as connection:
            rows = [marks._asdict() | {"cluster": cluster} for cluster in self.clusters]
            connection.execute(self.database.upsert(_MARKS, *Marks._fields), rows)
            return [_add(connection, parcel) for parcel in parcels]

    def prune(self, most: int) -> None:
        """Leaves the newest scheduled reports, and any that still waits to be delivered."""
        old = [kept.id for kept in self.kept("scheduled")[:-most]]
        waiting = select(_OUTBOX.c.report_id).where(_OUTBOX.c.status == Status.PENDING)
        if old:
            with self.database.transaction() as connection:
                connection.execute(
                    delete(_REPORTS).where(_REPORTS.c.id.in_(old), _REPORTS.c.id.not_in(waiting))
                )


def _add(connection: Connection, parcel: Parcel) -> Kept:
    row = parcel.kept._asdict()
    del row["id"]
    number = connection.execute(insert(_REPORTS).returning(_REPORTS.c.id), row).scalar_one()
    for (domain, format), content in parcel.files.items():
        file = {"report_id": number, "domain": domain, "format": format, "content": content}
        connection.execute(insert(_FILES), file)
    post(connection, [delivery._replace(report_id=number) for delivery in parcel.deliveries])
    return parcel.kept._replace(id=number)
