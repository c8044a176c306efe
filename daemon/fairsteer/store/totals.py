"""Counts of all the cycles and writes that a store holds, for asking again and again.

The daemon stores an outcome before it is sure of it, and corrects it afterwards. Only final outcomes are
counted here, so that no count ever goes down. Rows that can no longer change are read once. Those that
retention has dropped stay in the counts.
"""

from collections import Counter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, select

from fairsteer.model.cycles import UNHEALTHY, Outcome
from fairsteer.model.plan import Status
from fairsteer.model.times import HOUR
from fairsteer.store import tables
from fairsteer.store.store import Store

_CYCLES, _JOURNAL = tables.cycles.c, tables.journal.c
UNSURE = (Status.INTENDED, Status.UNCONFIRMED, Status.OPEN)
FINAL = (Status.APPLIED, Status.SENT, Status.FAILED, Status.SKIPPED, Status.CLOSED)
FAILURE_STANDS = 2 * HOUR
"""A failed write that lands within an hour becomes `applied`. The rest allows for a long cycle."""

Tally = Counter[tuple[Any, ...]]


class Sums(NamedTuple):
    """Of the rows up to one id."""

    last_id: int
    last_at: int | None
    """That row's time, by which a store that has been replaced is recognised."""
    counts: Tally
    dropped: Tally
    """The part of `counts` whose rows had been dropped. When more go, the rest are counted again."""


_NOTHING = Sums(0, None, Counter(), Counter())


class Counts(NamedTuple):
    cycles: Tally
    """By outcome."""
    writes: Tally
    """By lever and outcome."""
    unsettled: Tally
    """Writes whose outcome can still change, by lever."""
    last_good: int | None
    """When the last cycle that did its work began."""


class Totals:
    """Of one cluster. Threads may share it: each of its sums is replaced whole, and is right by itself."""

    def __init__(self) -> None:
        self._cycles = self._writes = _NOTHING

    def read(self, store: Store, now: int) -> Counts:
        with store.database.snapshot() as connection:
            cycles = self._count_cycles(connection, store.cluster)
            writes, unsettled = self._count_writes(connection, store.cluster, now)
            good = _CYCLES.outcome.not_in([*UNHEALTHY, Outcome.WRITING])
            last_good = select(_CYCLES.at).where(_CYCLES.cluster == store.cluster, good)
            at = connection.scalar(last_good.order_by(_CYCLES.id.desc()).limit(1))
        return Counts(cycles, writes, unsettled, at)

    def _count_cycles(self, connection: Connection, cluster: str) -> Tally:
        """A cycle that is writing has no outcome yet, and is the newest that has measured the domains."""
        mine = _CYCLES.cluster == cluster
        newest = select(_CYCLES.id, _CYCLES.outcome).where(mine, _CYCLES.digest.is_not(None))
        row = connection.execute(newest.order_by(_CYCLES.id.desc()).limit(1)).first()
        unsure = row.id if row and row.outcome == Outcome.WRITING else None
        keys, kept = ["outcome"], _if_valid(connection, self._cycles, tables.cycles, cluster)
        if row:
            kept = self._cycles = _added(connection, kept, tables.cycles, keys, mine, _CYCLES.id < row.id)
        return _added(connection, kept, tables.cycles, keys, mine, _CYCLES.id.is_distinct_from(unsure)).counts

    def _count_writes(self, connection: Connection, cluster: str, now: int) -> tuple[Tally, Tally]:
        """Every query names its outcomes, so that the index on them leads straight to the new rows."""
        mine, status = _JOURNAL.cluster == cluster, _JOURNAL.status
        kept = _if_valid(connection, self._writes, tables.journal, cluster)
        unsure = status.in_(UNSURE) | ((status == Status.FAILED) & (_JOURNAL.at >= now - FAILURE_STANDS))
        query = select(_JOURNAL.lever, func.count(), func.min(_JOURNAL.id)).group_by(_JOURNAL.lever)
        query = query.where(mine, status.in_([*UNSURE, Status.FAILED]), _JOURNAL.id > kept.last_id, unsure)
        unsettled = connection.execute(query).all()
        keys, final = ["lever", "status"], [mine, status.in_(FINAL), _JOURNAL.lever.is_not(None)]
        before = [_JOURNAL.id < min(first for _, _, first in unsettled)] if unsettled else []
        kept = self._writes = _added(connection, kept, tables.journal, keys, *final, *before)
        if unsettled:
            kept = _added(connection, kept, tables.journal, keys, *final, ~unsure)
        return kept.counts, Counter({(lever,): count for lever, count, _ in unsettled})


def _added(
    connection: Connection, sums: Sums, table: Table, keys: list[str], *conditions: ColumnElement[bool]
) -> Sums:
    """`sums`, with the later rows that meet the conditions."""
    columns = [table.c[key] for key in keys]
    query = select(func.max(table.c.id), func.count(), *columns).group_by(*columns)
    rows = connection.execute(query.where(table.c.id > sums.last_id, *conditions)).all()
    counts = Counter({tuple(key): count for _, count, *key in rows})
    last = max((row[0] for row in rows), default=sums.last_id)
    return Sums(last, _time_of(connection, table, last), sums.counts + counts, sums.dropped) if rows else sums


def _if_valid(connection: Connection, sums: Sums, table: Table, cluster: str) -> Sums:
    rows = connection.execute(select(tables.dropped_counts).filter_by(cluster=cluster, source=table.name))
    dropped = Counter(
        {
            (r.lever, r.outcome) if r.lever else (r.outcome,): r.dropped
            for r in rows
            if r.outcome != Status.NOTED
        }
    )
    valid = dropped == sums.dropped and _time_of(connection, table, sums.last_id) == sums.last_at
    return sums if valid else Sums(0, None, dropped, dropped)


def _time_of(connection: Connection, table: Table, number: int) -> int | None:
    at: int | None = connection.scalar(select(table.c.at).where(table.c.id == number))
    return at
