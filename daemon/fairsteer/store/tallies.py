"""Totals over records that have ended, kept so that a cycle need not read those records again.

They are only a cache: a row that is missing is worked out again. `Saving` drops those that a change outdates.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select

from fairsteer.model.times import DAY, Span
from fairsteer.store import tables
from fairsteer.store.database import Database

_TABLE = tables.tallies
_DAYS_KEPT = 8
"""A late record outdates the tallies since its end. The last of each day is kept to go back to."""


class TallyKey(NamedTuple):
    basis: str
    """Names the rules by which the records were counted."""
    reach: Span
    """The records that overlap this are in it."""


class Edition(NamedTuple):
    horizon: int
    """It holds the records that had ended before this moment."""
    revision: int


@dataclass(frozen=True)
class TallyStore:
    database: Database
    cluster: str

    def newest(self, key: TallyKey, until: int) -> Edition | None:
        query = select(_TABLE.c.horizon, _TABLE.c.revision).filter_by(**self._row(key))
        query = query.where(_TABLE.c.horizon <= until).order_by(_TABLE.c.horizon.desc()).limit(1)
        with self.database.reading() as connection:
            row = connection.execute(query).first()
        return Edition(*row) if row else None

    def content(self, key: TallyKey, edition: Edition) -> bytes | None:
        query = select(_TABLE.c.content).filter_by(**self._row(key), **edition._asdict())
        with self.database.reading() as connection:
            content: bytes | None = connection.scalar(query)
        return content

    def keep(self, key: TallyKey, edition: Edition, content: bytes) -> bool:
        """Does not if records have been saved since the edition's revision, or are being saved."""
        clusters, row = tables.clusters, self._row(key)
        revision = (
            select(clusters.c.revision)
            .where(clusters.c.cluster == self.cluster)
            .with_for_update(skip_locked=True)
        )
        with self.database.transaction() as connection:
            if connection.scalar(revision) != edition.revision:
                return False
            horizon = _TABLE.c.horizon
            same_day, old = (
                horizon >= edition.horizon // DAY * DAY,
                horizon < edition.horizon - _DAYS_KEPT * DAY,
            )
            connection.execute(delete(_TABLE).filter_by(**row).where(same_day | old))
            later = _TABLE.alias()
            overtaken = select(later.c.horizon).where(
                *(later.c[name] == _TABLE.c[name] for name in row), later.c.horizon > horizon
            )
            connection.execute(
                delete(_TABLE).where(_TABLE.c.cluster == self.cluster, old, overtaken.exists())
            )
            connection.execute(insert(_TABLE), row | edition._asdict() | {"content": content})
        return True

    def _row(self, key: TallyKey) -> dict[str, Any]:
        start, end = key.reach
        return {"cluster": self.cluster, "basis": key.basis, "start_time": start, "end_time": end}
