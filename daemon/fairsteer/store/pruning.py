"""Drops history that is older than a moment, a short transaction at a time.

Any batch may be the last: each leaves the store consistent, and the next pruning goes on from there.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, case, delete, func, select, tuple_, update

from fairsteer.control.reconcile import BY_HAND
from fairsteer.control.tally import LOOKBACK
from fairsteer.model.jobtable import JobTable
from fairsteer.model.loans import LOANS
from fairsteer.model.plan import FAILSAFE, Status
from fairsteer.model.times import DAY
from fairsteer.store import bulk, outbox, tables
from fairsteer.store.database import Database
from fairsteer.store.reports import ReportStore
from fairsteer.store.saving import Saving
from fairsteer.store.store import Store
from fairsteer.store.totals import UNSURE

BATCH = 500
JOB_BATCH = 10_000
"""Larger, since each batch packs anew the volumes that held its records."""
_CYCLES, _JOURNAL, _JOBS = tables.cycles.c, tables.journal.c, tables.jobs.c
_MEASURED = _CYCLES.digest.is_not(None)
_SPARED = ("rollback", "release", FAILSAFE, BY_HAND)
"""The changes that no cycle made."""

Condition = ColumnElement[bool]


@dataclass(frozen=True)
class Surplus:
    """History that can go. Nothing is read or dropped until one of these is called."""

    count: Callable[[], int]
    drop: Callable[[], Iterator[int]]
    """Gives the size of each batch, once that is committed."""


def cycle_detail(store: Store, before: int) -> Surplus:
    """Counts cycles. The last that measured the domains on each day and in each period keeps its figures."""

    def due() -> list[Condition]:
        return [*_old_cycles(store, before), _CYCLES.id > (store.jobs.marks().thinned_to or 0)]

    def drop() -> Iterator[int]:
        columns = select(_CYCLES.id, _CYCLES.at, _CYCLES.period_start).order_by(_CYCLES.id)
        while batch := _all(store.database, columns.where(*due()).limit(BATCH // 5)):
            ids = [row.id for row in batch]
            following = columns.where(_CYCLES.cluster == store.cluster, _MEASURED, _CYCLES.id > ids[-1])
            measured = [row for row in batch if row.period_start is not None]
            measured += _all(store.database, following.limit(1))
            thin = [one.id for one, then in pairwise(measured) if _day(one) == _day(then)]
            with store.database.transaction() as connection:
                for table, cycles in ((tables.cycle_domains, thin), (tables.plan_changes, ids)):
                    connection.execute(delete(table).where(table.c.cycle_id.in_(cycles)))
                connection.execute(update(tables.cycles).where(_CYCLES.id.in_(ids)).values(findings=[]))
                store.jobs.write_marks(connection, thinned_to=ids[-1])
            yield len(ids)

    return Surplus(lambda: _count(store.database, tables.cycles, due()), drop)


def _day(cycle: Row[Any]) -> tuple[int, int]:
    return cycle.at // DAY, cycle.period_start


def _old_cycles(store: Store, before: int) -> list[Condition]:
    """The next cycle, `status` and `explain` all go on from the last one that measured the domains."""
    last = store.cycles.last(measured=True) or store.cycles.last()
    return [_CYCLES.cluster == store.cluster, _CYCLES.at < before, _CYCLES.id < (last.id if last else 0)]


def cycles(store: Store, before: int) -> Surplus:
    note = partial(_note, store, "cycles", before, lambda row: ("", row.outcome))
    return _rows(store.database, tables.cycles, _old_cycles(store, before), note, BATCH // 5)


def journal(store: Store, before: int) -> Surplus:
    """Spares what is not settled, the write behind each value that is held, and loans to jobs yet to end."""
    mine, held = _JOURNAL.cluster == store.cluster, tables.holdings.c
    knob = (_JOURNAL.kind, _JOURNAL.name, _JOURNAL.field)
    behind = select(func.max(_JOURNAL.id)).where(mine, _JOURNAL.status == Status.APPLIED).group_by(*knob)
    holdings = select(held.kind, held.name, held.field).where(held.cluster == store.cluster)
    oldest_open = select(func.min(_JOBS.first_time)).where(_JOBS.cluster == store.cluster, tables.IS_OPEN)
    with store.database.reading() as connection:
        spared = list(connection.scalars(behind.where(tuple_(*knob).in_(holdings))))
        # SQLite would give the number of the newest entry to the next.
        newest = connection.scalar(select(func.max(_JOURNAL.id)).where(mine)) or 0
        loans_before = connection.scalar(oldest_open) or before
    due = [
        *(mine, _JOURNAL.at < before, _JOURNAL.id < newest, _JOURNAL.id.not_in(spared)),
        *(_JOURNAL.lever.is_not(None), _JOURNAL.action.not_in(_SPARED), _JOURNAL.status.not_in(UNSURE)),
        (_JOURNAL.lever != LOANS) | (_JOURNAL.at < loans_before),
    ]
    note = partial(_note, store, "journal", before, lambda row: (row.lever, row.status))
    return _rows(store.database, tables.journal, due, note)


def _note(
    store: Store,
    source: str,
    before: int,
    kind: Callable[[Row[Any]], tuple[str, str]],
    connection: Connection,
    gone: Sequence[Row[Any]],
) -> None:
    """Keeps the counters whole, and lets a report say what it lacks."""
    counts = [
        {"cluster": store.cluster, "source": source, "lever": lever, "outcome": outcome, "dropped": count}
        for (lever, outcome), count in Counter(map(kind, gone)).items()
    ]
    adding = store.database.upsert(tables.dropped_counts, dropped=lambda old, new: old + new)
    connection.execute(adding, counts)
    _raise_mark(connection, store.cluster, f"{source}_from", before)


def _raise_mark(connection: Connection, cluster: str, name: str, to: int, *conditions: Condition) -> None:
    marks = tables.clusters.c
    raised = {name: case((marks[name] > to, marks[name]), else_=to)}
    connection.execute(update(tables.clusters).where(marks.cluster == cluster, *conditions).values(raised))


def usage_windows(store: Store, before: int) -> Surplus:
    table = tables.usage_windows
    due = [table.c.cluster == store.cluster, table.c.start_time < before, table.c.end_time <= before]
    return _rows(store.database, table, due)


def job_requests(store: Store, before: int) -> Surplus:
    table = tables.job_requests
    return _rows(store.database, table, [table.c.cluster == store.cluster, table.c.submit_time < before])


def tallies(store: Store, before: int) -> Surplus:
    table = tables.tallies
    return _rows(
        store.database, table, [table.c.cluster == store.cluster, table.c.end_time <= before], most=5
    )


def jobs(store: Store, before: int) -> Surplus:
    """Leaves all that a report from `before` on reads, which reaches `LOOKBACK` further back."""
    floor = before - LOOKBACK
    due = [_JOBS.cluster == store.cluster, _JOBS.last_time < floor, _JOBS.end_time.is_not(None)]
    lasts = select(_JOBS.last_time).where(*due).order_by(_JOBS.last_time).limit(JOB_BATCH)

    def drop() -> Iterator[int]:
        while found := _all(store.database, lasts):
            batch = [*due, _JOBS.last_time <= found[-1].last_time]
            with store.database.transaction() as connection:
                saving = Saving(store.database, connection, store.cluster).begin()
                gone = JobTable.joined(bulk.read(connection, *batch))
                connection.execute(delete(tables.jobs).where(*batch))
                saving.forget(gone)
                saving.finish()
                for mark in ("jobs_from", "jobs_cut_to"):
                    _raise_mark(connection, store.cluster, mark, before)
                polled = tables.clusters.c.polled_from.is_not(None)
                _raise_mark(connection, store.cluster, "polled_from", floor, polled)
                days = tables.job_days.c
                empty = (days.cluster == store.cluster, days.submitted == 0, days.ended == 0)
                connection.execute(delete(tables.job_days).where(*empty))
            yield len(gone)

    return Surplus(partial(_count, store.database, tables.jobs, due), drop)


def newest_end(store: Store) -> int | None:
    ended = select(_JOBS.last_time).where(_JOBS.cluster == store.cluster, _JOBS.end_time.is_not(None))
    with store.database.reading() as connection:
        newest: int | None = connection.scalar(ended.order_by(_JOBS.last_time.desc()).limit(1))
    return newest


def rejected_rows(database: Database, before: int) -> Surplus:
    old = select(tables.imports.c.id).where(tables.imports.c.at < before)
    return _rows(database, tables.rejected_rows, [tables.rejected_rows.c.import_id.in_(old)])


def deliveries(shelf: ReportStore, before: int) -> Surplus:
    """Those of the newest reports stay, since `status` and `reports send` go by them."""
    columns = tables.deliveries.c
    due = [
        columns.report_id.in_(_superseded(shelf)),
        columns.status != outbox.Status.PENDING,
        func.coalesce(columns.tried_at, columns.next_at) < before,
    ]
    return _rows(shelf.database, tables.deliveries, due, most=BATCH // 5)


def reports(shelf: ReportStore, before: int) -> Surplus:
    columns, posted = tables.reports.c, tables.deliveries.c
    waiting = select(posted.report_id).where(posted.status == outbox.Status.PENDING)
    due = [columns.id.in_(_superseded(shelf)), columns.id.not_in(waiting), columns.period_end < before]
    return _rows(shelf.database, tables.reports, due, most=1)


def _superseded(shelf: ReportStore) -> list[int]:
    """All but the newest of each kind. One that covers another configuration's cluster is not ours."""
    ours = [kept for kept in shelf.kept() if set(kept.clusters) <= set(shelf.clusters)]
    newest = {kept.kind: kept.id for kept in ours}
    return [kept.id for kept in ours if kept.id != newest[kept.kind]]


def _rows(
    database: Database,
    table: Table,
    due: Sequence[Condition],
    note: Callable[[Connection, Sequence[Row[Any]]], None] | None = None,
    most: int = BATCH,
) -> Surplus:
    key = list(table.primary_key)

    def drop() -> Iterator[int]:
        # The search may be long, and is no part of the transaction.
        while found := _all(database, select(*key).where(*due).limit(most)):
            chosen = key[0].in_([row[0] for row in found]) if len(key) == 1 else tuple_(*key).in_(found)
            with database.transaction() as connection:
                dropping = delete(table).where(chosen, *due).returning(*(table.c if note else key))
                gone = connection.execute(dropping).all()
                if note and gone:
                    note(connection, gone)
            yield len(gone)

    return Surplus(partial(_count, database, table, due), drop)


def _count(database: Database, table: Table, due: Sequence[Condition]) -> int:
    return int(_all(database, select(func.count()).select_from(table).where(*due))[0][0])


def _all(database: Database, query: Any) -> list[Row[Any]]:
    with database.reading() as connection:
        return list(connection.execute(query))
