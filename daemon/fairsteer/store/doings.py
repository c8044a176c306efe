"""What the daemon and the staff did within a range, summed up in the database."""

from typing import NamedTuple

from sqlalchemy import case, func, select

from fairsteer.model.actions import Action
from fairsteer.model.plan import Status
from fairsteer.model.times import Span
from fairsteer.store import tables
from fairsteer.store.approvals import ACTIONS
from fairsteer.store.store import Store

_CYCLES, _JOURNAL = tables.cycles.c, tables.journal.c
UNDOING = (Action.ROLLBACK, Action.RELEASE, Action.FAILSAFE)
_DEEDS = (*UNDOING, Action.PAUSE, Action.RESUME, Action.RECOVER, Action.RESTORE)
_CHANGED = (Status.APPLIED, Status.SENT, Status.NOTED)
"""A value that is found restored is only noted."""


class CycleCount(NamedTuple):
    mode: str
    outcome: str
    cycles: int
    first: int
    last: int


class WriteCount(NamedTuple):
    action: str
    status: Status
    lever: str
    domain: str
    field: str
    writes: int
    with_value: int
    """Those that set a value, and did not clear one."""


class Deed(NamedTuple):
    at: int
    action: str
    actor: str
    detail: str
    values: int
    """How many it changed."""


class Load(NamedTuple):
    at: int
    busy: float
    capacity: float


def cycle_counts(store: Store, span: Span) -> list[CycleCount]:
    kinds, at = (_CYCLES.mode, _CYCLES.outcome), _CYCLES.at
    query = select(*kinds, func.count(), func.min(at), func.max(at)).group_by(*kinds)
    query = query.where(_CYCLES.cluster == store.cluster, at >= span.start, at < span.end)
    with store.database.reading() as connection:
        return [CycleCount(*row) for row in connection.execute(query)]


def loads(store: Store, span: Span) -> list[Load]:
    """Of each cycle that measured the cluster, oldest first."""
    at = _CYCLES.at
    query = select(at, _CYCLES.busy, _CYCLES.capacity).where(_CYCLES.capacity.is_not(None)).order_by(at)
    query = query.where(_CYCLES.cluster == store.cluster, at >= span.start, at < span.end)
    with store.database.reading() as connection:
        return [Load(*row) for row in connection.execute(query)]


def write_counts(store: Store, span: Span) -> list[WriteCount]:
    kinds = (_JOURNAL.action, _JOURNAL.status, _JOURNAL.lever, _JOURNAL.domain, _JOURNAL.field)
    query = select(*kinds, func.count(), func.count(_JOURNAL.new_value)).group_by(*kinds)
    query = query.where(_JOURNAL.cluster == store.cluster, _JOURNAL.at >= span.start, _JOURNAL.at < span.end)
    with store.database.reading() as connection:
        return [WriteCount(*row) for row in connection.execute(query.where(_JOURNAL.lever.is_not(None)))]


def deeds(store: Store, span: Span) -> list[Deed]:
    """Pauses and the like. The many entries of one release, rollback or fail safe are one deed."""
    kinds, at = (_JOURNAL.action, _JOURNAL.actor), _JOURNAL.at
    why = func.max(func.coalesce(_JOURNAL.reason, _JOURNAL.detail))
    values = func.count(case((_JOURNAL.status.in_(_CHANGED), _JOURNAL.kind)))
    query = select(func.min(at), *kinds, why, values).group_by(at // 60, *kinds)
    query = query.where(_JOURNAL.cluster == store.cluster, at >= span.start, at < span.end)
    query = query.where(_JOURNAL.action.in_(_DEEDS)).order_by(func.min(_JOURNAL.id))
    with store.database.reading() as connection:
        return [Deed(*row) for row in connection.execute(query)]


def approval_deeds(store: Store, span: Span) -> list[Deed]:
    """Who staged or decided on a policy, and each change to the rules for that."""
    at = _JOURNAL.at
    query = select(at, _JOURNAL.action, _JOURNAL.actor, _JOURNAL.detail).order_by(_JOURNAL.id)
    query = query.where(_JOURNAL.cluster == store.cluster, at >= span.start, at < span.end)
    with store.database.reading() as connection:
        rows = connection.execute(query.where(_JOURNAL.action.in_(ACTIONS)))
        return [Deed(row.at, row.action, row.actor, row.detail, 0) for row in rows]
