"""A cluster's lease, and the daemons that stand by for it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from fairsteer.model.cycles import UNHEALTHY, Outcome
from fairsteer.model.leases import Lease, Member
from fairsteer.model.times import DAY
from fairsteer.store import tables
from fairsteer.store.database import Database

_LEASES, _DAEMONS, _CYCLES = tables.leases, tables.daemons, tables.cycles.c
_ROW = _LEASES.c
_FIRST = dict.fromkeys(("epoch", "since", "expires", "seconds", "generation", "turn", "revision"), 0)
_REMEMBERED = 30 * DAY


@dataclass(frozen=True)
class Leases:
    database: Database
    cluster: str

    def read(self) -> Lease | None:
        query = select(self.database.now(), *(_ROW[name] for name in Lease._fields[1:]))
        with self.database.reading() as connection:
            row = connection.execute(query.where(_ROW.cluster == self.cluster)).first()
        return Lease._make(row) if row else None

    def opened(self) -> Lease:
        """As `read`, making the row if there is none."""
        while (lease := self.read()) is None:
            first = self.database.upsert(_LEASES).values(turn_at=self.database.now())
            with self.database.transaction() as connection:
                connection.execute(first, _FIRST | {"cluster": self.cluster})
        return lease

    def change(self, *conditions: ColumnElement[bool], **values: Any) -> bool:
        """Returns whether the conditions held."""
        with self.database.transaction() as connection:
            return self.change_in(connection, *conditions, **values)

    def change_in(self, connection: Connection, *conditions: ColumnElement[bool], **values: Any) -> bool:
        statement = update(_LEASES).where(_ROW.cluster == self.cluster, *conditions).values(values)
        return connection.execute(statement).rowcount == 1

    def touch(self, connection: Connection) -> None:
        """Tells every daemon that its copy of the holdings is out of date, and locks the row."""
        self.change_in(connection, revision=_ROW.revision + 1)

    def take(self, seen: Lease, member: Member, seconds: int) -> bool:
        """Takes the next epoch, unless the lease has been taken or renewed since it was `seen`."""
        self.evict(seen)
        now, unchanged = self.database.now(), (_ROW.epoch == seen.epoch, _ROW.expires == seen.expires)
        mine = {"token": member.token, "holder": member.name, "seconds": seconds}
        return self.change(*unchanged, epoch=seen.epoch + 1, since=now, expires=now + seconds, **mine)

    def renew(self, epoch: int, member: Member, seconds: int) -> bool:
        """A lease that has run out can be renewed as long as nobody has acted on that."""
        mine = (_ROW.epoch == epoch, _ROW.token == member.token)
        return self.change(*mine, expires=self.database.now() + seconds, seconds=seconds)

    def give_up(self, member: Member) -> None:
        self.change(_ROW.token == member.token, token=None, holder=None, epoch=_ROW.epoch + 1)

    def evict(self, seen: Lease) -> None:
        """Rolls back whatever the holder has left open, which frees its rows."""
        if seen.token:
            self.database.end_transactions_of(seen.token)

    def attend(self, member: Member, seconds: int) -> None:
        """Says that this daemon is here for so much longer, and stands in for those gone from its place."""
        now, row = self.database.now(), _DAEMONS.c
        gone = (row.expires < now - _REMEMBERED) | ((row.place == member.place) & (row.expires < now))
        with self.database.transaction() as connection:
            connection.execute(delete(_DAEMONS).where(row.cluster == self.cluster, gone))
            here = self.database.upsert(_DAEMONS, "expires").values(expires=now + seconds)
            connection.execute(here, member._asdict() | {"cluster": self.cluster})

    def leave(self, token: str) -> None:
        mine = (_DAEMONS.c.cluster == self.cluster, _DAEMONS.c.token == token)
        with self.database.transaction() as connection:
            connection.execute(update(_DAEMONS).where(*mine).values(expires=self.database.now()))

    def present(self) -> list[Member]:
        """The leader and its standbys."""
        return self._members(_DAEMONS.c.expires > self.database.now())

    def absent(self, since: int) -> list[Member]:
        """The daemons that were last heard of after that moment, and are silent now."""
        return self._members(_DAEMONS.c.expires <= self.database.now(), _DAEMONS.c.expires > since)

    def _members(self, *conditions: ColumnElement[bool]) -> list[Member]:
        query = select(*(_DAEMONS.c[name] for name in Member._fields)).order_by(_DAEMONS.c.name)
        with self.database.reading() as connection:
            rows = connection.execute(query.where(_DAEMONS.c.cluster == self.cluster, *conditions))
            return [*map(Member._make, rows)]

    def last_healthy(self) -> int:
        """The number of the newest cycle that did its work, or 0."""
        good = _CYCLES.outcome.not_in([*UNHEALTHY, Outcome.WRITING])
        query = select(_CYCLES.id).where(_CYCLES.cluster == self.cluster, good).order_by(_CYCLES.id.desc())
        with self.database.reading() as connection:
            return connection.scalar(query.limit(1)) or 0

    def failed_safe(self, lease: Lease | None) -> bool:
        """Whether no cycle has been healthy since the fail safe last acted."""
        return bool(lease and lease.failsafe and self.last_healthy() <= (lease.failsafe_cycle or 0))

    def note_failsafe(self, connection: Connection, reason: str, at: int) -> None:
        newest = select(func.max(_CYCLES.id)).where(_CYCLES.cluster == self.cluster).scalar_subquery()
        self.change_in(connection, failsafe=reason, failsafe_at=at, failsafe_cycle=newest)
