"""The journal of writes, and the original value of everything that fairsteer holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.loans import LOANS
from fairsteer.model.plan import OVERTAKEN, Change, Entry, Holding, Status, presumed
from fairsteer.model.times import HOUR, Span
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.jobs import JobStore
from fairsteer.store.leases import Leases

_JOURNAL, _HOLDINGS = tables.journal, tables.holdings
_NO_CHANGE = dict.fromkeys(
    (*Knob._fields, "old_value", "old_text", "new_value", "new_text", *Change._fields[3:])
)
_MAY_LAND = HOUR
"""How long a write that was not seen is still looked for."""

HoldingUpdates = Mapping[Knob, Holding | None]
"""None forgets the knob."""


def _cells(value: Value, as_number: str, as_text: str) -> dict[str, Value]:
    return {as_number: None, as_text: value} if isinstance(value, str) else {as_number: value, as_text: None}


def _holding_row(held: Holding) -> dict[str, Any]:
    values = _cells(held.original, "original", "original_text") | _cells(
        held.written, "written", "written_text"
    )
    return values | {"lever": held.lever, "loaded": held.loaded, "yielded": held.yielded}


def change_row(change: Change) -> dict[str, Any]:
    values = _cells(change.old, "old_value", "old_text") | _cells(change.new, "new_value", "new_text")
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
        """A leader whose lease has run out may have stalled with the row locked, so it is evicted."""
        leases = Leases(self.database, self.cluster)
        if (lease := leases.read()) and not lease.live:
            leases.evict(lease)
        with self.database.transaction(brief=True) as connection:
            JobStore(self.database, self.cluster).write_marks(connection, paused=reason)
            self._add(connection, [note])
            leases.touch(connection)

    def amend(self, connection: Connection, new: Sequence[Entry], corrected: Sequence[Entry] = ()) -> None:
        """Adds entries, and puts others in the place of those that have their numbers."""
        for entry in corrected:
            connection.execute(update(_JOURNAL).where(_JOURNAL.c.id == entry.id), self._row(entry))
        self._add(connection, new)

    def _row(self, e: Entry) -> dict[str, Any]:
        return (
            (change_row(e.change) if e.change else _NO_CHANGE)
            | {"cluster": self.cluster, "at": e.at, "cycle_id": e.cycle, "action": e.action, "actor": e.actor}
            | {"status": e.status, "detail": e.detail}
        )

    def _add(self, connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
        if not entries:
            return []
        rows = [self._row(entry) for entry in entries]
        ids = connection.scalars(
            insert(_JOURNAL).returning(_JOURNAL.c.id, sort_by_parameter_order=True), rows
        )
        return [entry._replace(id=number) for entry, number in zip(entries, ids, strict=True)]

    def _update_holdings(self, connection: Connection, updates: HoldingUpdates) -> None:
        keys = {knob: {"cluster": self.cluster, **knob._asdict()} for knob in updates}
        if keys:
            same = [column == bindparam(column.name) for column in _HOLDINGS.primary_key]
            connection.execute(delete(_HOLDINGS).where(*same), list(keys.values()))
        kept = [keys[h.knob] | _holding_row(h) for h in updates.values() if h]
        if kept:
            connection.execute(insert(_HOLDINGS), kept)

    def holdings(self) -> dict[Knob, Holding]:
        with self.database.reading() as connection:
            rows = connection.execute(select(_HOLDINGS).where(_HOLDINGS.c.cluster == self.cluster)).all()
        return {holding.knob: holding for holding in map(_holding_of, rows)}

    def presumed(self) -> list[Holding]:
        return presumed(self.holdings().values(), self.open_entries())

    def open_entries(self) -> list[Entry]:
        """Of values. A notice or a recall is settled in another way."""
        unsettled = _JOURNAL.c.status.in_([Status.INTENDED, Status.UNCONFIRMED])
        return self._entries([unsettled, _JOURNAL.c.lever.is_distinct_from(LOANS)])

    def loans(self, *statuses: Status, since: int = 0) -> list[Entry]:
        """The notices and recalls that have one of these outcomes."""
        columns = _JOURNAL.c
        return self._entries([columns.status.in_(statuses), columns.lever == LOANS, columns.at >= since])

    def pending(self, now: int) -> list[Entry]:
        """The writes that may have landed unseen, or may still."""
        return self.open_entries() + self.failed_lately(now - _MAY_LAND)

    def failed_lately(self, since: int) -> list[Entry]:
        """Failed writes that would matter if they landed now, each with the value that it would replace."""
        failed = self.entries(since=since, status=Status.FAILED)
        if not failed:
            return []
        known = _JOURNAL.c.status.in_([Status.APPLIED, Status.SENT, Status.NOTED])
        last = {e.change.knob: e for e in self._entries([_JOURNAL.c.id > failed[0].id, known]) if e.change}
        found = []
        for entry in failed:
            if (change := entry.change) and change.lever != LOANS:
                later = last.get(change.knob)
                if later and later.change and later.id > entry.id:
                    change = change._replace(old=later.change.new)
                    entry = entry._replace(change=change, detail=OVERTAKEN)
                found += [entry] if change.old != change.new else []
        return found

    def of_knob(self, knob: Knob, after: int) -> list[Entry]:
        return self._entries([*_equal(knob._asdict()), _JOURNAL.c.id > after])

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
            # Asked for an order, SQLite would walk the whole journal to save itself a sort.
            newest = query if limit is None else query.order_by(_JOURNAL.c.id.desc()).limit(limit)
            rows = connection.execute(newest).all()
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
            for row in sorted(rows, key=lambda row: row.id)
        ]


def _equal(values: Mapping[str, object]) -> list[ColumnElement[bool]]:
    return [_JOURNAL.c[name] == value for name, value in values.items() if value is not None]


def _knob(row: Any) -> Knob:
    return Knob(Kind(row.kind), row.name, Field(row.field))


def _holding_of(row: Any) -> Holding:
    original, written = row.original_text or row.original, row.written_text or row.written
    return Holding(_knob(row), row.lever, original, written, row.loaded, row.yielded)


def change_of(row: Any) -> Change | None:
    if row.kind is None:
        return None
    old, new = row.old_text or row.old_value, row.new_text or row.new_value
    return Change(_knob(row), old, new, row.lever, row.domain, row.reason)
