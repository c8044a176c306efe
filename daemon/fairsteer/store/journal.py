"""The journal of writes, and the original value of everything that fairsteer holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.loans import LOANS
from fairsteer.model.plan import Change, Entry, Holding, Status
from fairsteer.model.times import Span
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore

_JOURNAL, _HOLDINGS = tables.journal, tables.holdings
_NO_CHANGE = dict.fromkeys(("kind", "name", "field", "old_value", "new_value", "lever", "domain", "reason"))

HoldingUpdates = Mapping[Knob, Holding | None]
"""None forgets the knob."""


def change_row(change: Change) -> dict[str, Any]:
    values = {"old_value": change.old, "new_value": change.new}
    return (
        change.knob._asdict()
        | values
        | {"lever": change.lever, "domain": change.domain, "reason": change.reason}
    )


@dataclass(frozen=True)
class Journal:
    database: Database
    cluster: str

    def record(
        self, new: Sequence[Entry] = (), settled: Sequence[Entry] = (), holdings: HoldingUpdates | None = None
    ) -> list[Entry]:
        """Adds entries, settles others and updates holdings, all or nothing. Returns the new ones."""
        if not (new or settled or holdings):
            return []
        with self.database.transaction() as connection:
            if settled:
                rows = [{"entry": e.id, "at": e.at, "status": e.status, "detail": e.detail} for e in settled]
                connection.execute(update(_JOURNAL).where(_JOURNAL.c.id == bindparam("entry")), rows)
            self._update_holdings(connection, holdings or {})
            return self._add(connection, new)

    def set_paused(self, reason: str | None, note: Entry) -> None:
        with self.database.transaction() as connection:
            JobStore(self.database, self.cluster).write_marks(connection, paused=reason)
            self._add(connection, [note])

    def _add(self, connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
        if not entries:
            return []
        rows = [
            (change_row(e.change) if e.change else _NO_CHANGE)
            | {"cluster": self.cluster, "at": e.at, "cycle_id": e.cycle, "action": e.action, "actor": e.actor}
            | {"status": e.status, "detail": e.detail}
            for e in entries
        ]
        ids = connection.scalars(
            insert(_JOURNAL).returning(_JOURNAL.c.id, sort_by_parameter_order=True), rows
        )
        return [entry._replace(id=number) for entry, number in zip(entries, ids, strict=True)]

    def _update_holdings(self, connection: Connection, updates: HoldingUpdates) -> None:
        keys = {knob: {"cluster": self.cluster, **knob._asdict()} for knob in updates}
        if keys:
            same = [column == bindparam(column.name) for column in _HOLDINGS.primary_key]
            connection.execute(delete(_HOLDINGS).where(*same), list(keys.values()))
        kept = [
            keys[h.knob] | dict(zip(Holding._fields[1:], h[1:], strict=True)) for h in updates.values() if h
        ]
        if kept:
            connection.execute(insert(_HOLDINGS), kept)

    def holdings(self) -> dict[Knob, Holding]:
        with self.database.reading() as connection:
            rows = connection.execute(select(_HOLDINGS).where(_HOLDINGS.c.cluster == self.cluster)).all()
        held = (
            Holding(_knob(row), row.lever, row.original, row.written, row.loaded, row.yielded) for row in rows
        )
        return {holding.knob: holding for holding in held}

    def open_entries(self) -> list[Entry]:
        """Of values. A notice or a recall is settled in another way."""
        unsettled = _JOURNAL.c.status.in_([Status.INTENDED, Status.UNCONFIRMED])
        return self._entries([unsettled, _JOURNAL.c.lever.is_distinct_from(LOANS)])

    def loans(self, *statuses: Status, since: int = 0) -> list[Entry]:
        """The notices and recalls that have one of these outcomes."""
        columns = _JOURNAL.c
        return self._entries([columns.status.in_(statuses), columns.lever == LOANS, columns.at >= since])

    def failed_lately(self, since: int) -> list[Entry]:
        """Failed writes that are still the last attempt on their knob."""
        failed = self.entries(since=since, status=Status.FAILED)
        tried = (
            self._entries([_JOURNAL.c.id >= failed[0].id, _JOURNAL.c.status != Status.SKIPPED])
            if failed
            else []
        )
        last = {entry.change.knob: entry for entry in tried if entry.change}
        return [entry for entry in last.values() if entry.status == Status.FAILED]

    def entries(self, limit: int | None = None, since: int = 0, **equal: object) -> list[Entry]:
        """The newest `limit` entries whose columns have the given values, oldest first. None matches all."""
        return self._entries([*_equal(equal), _JOURNAL.c.at >= since], limit, self._walks(limit, equal))

    def page(self, limit: int, before: int | None, within: Span, **equal: object) -> list[Entry]:
        """As `entries`, but newest first, and of those whose number is below `before`."""
        conditions = [*_equal(equal), _JOURNAL.c.at >= within.start, _JOURNAL.c.at < within.end]
        return self._entries(
            [*conditions, *([_JOURNAL.c.id < before] if before else [])], limit, self._walks(limit, equal)
        )[::-1]

    def _walks(self, limit: int | None, equal: Mapping[str, object]) -> bool:
        return bool(limit) and equal.get("status") is None and self.database.engine.name == "sqlite"

    def _entries(
        self, conditions: Iterable[ColumnElement[bool]], limit: int | None = None, walk: bool = False
    ) -> list[Entry]:
        # For the newest few, SQLite must walk back from the end. By the cluster's index it would sort all.
        cluster = _JOURNAL.c.cluster + "" if walk else _JOURNAL.c.cluster
        query = select(_JOURNAL).where(cluster == self.cluster, *conditions)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(_JOURNAL.c.id.desc()).limit(limit)).all()
        return [
            Entry(
                row.id,
                row.at,
                row.cycle_id,
                row.action,
                row.actor,
                Status(row.status),
                change_of(row),
                row.detail,
            )
            for row in reversed(rows)
        ]


def _equal(values: Mapping[str, object]) -> list[ColumnElement[bool]]:
    return [_JOURNAL.c[name] == value for name, value in values.items() if value is not None]


def _knob(row: Any) -> Knob:
    return Knob(Kind(row.kind), row.name, Field(row.field))


def change_of(row: Any) -> Change | None:
    if row.kind is None:
        return None
    return Change(_knob(row), row.old_value, row.new_value, row.lever, row.domain, row.reason)
