"""Bounded looks at the cycles, plans and users of a cluster, for the dashboard."""

from bisect import bisect_left
from typing import NamedTuple

from sqlalchemy import func, select

from fairsteer.model.cycles import Cycle
from fairsteer.store import tables
from fairsteer.store.store import Store

_CYCLES, _DOMAINS, _JOBS = tables.cycles.c, tables.cycle_domains.c, tables.jobs.c


class Point(NamedTuple):
    """A domain's shares from the period's start up to one cycle."""

    at: int
    target_share: float
    attainable_share: float
    delivered_share: float


def course(store: Store, until: Cycle, most: int) -> dict[str, list[Point]]:
    """By domain, from at most so many cycles, evenly spread in time over the period up to `until`."""
    mine = (_CYCLES.cluster == store.cluster, _CYCLES.period_start == until.period_start)
    # Before anything is delivered there are no shares, and no deviation.
    query = select(_CYCLES.at, _CYCLES.id).where(*mine, _CYCLES.id <= until.id, _CYCLES.mae.is_not(None))
    shares = (_DOMAINS[name] for name in Point._fields[1:])
    with store.database.reading() as connection:
        moments = _spread({row.at: row.id for row in connection.execute(query.order_by(_CYCLES.id))}, most)
        chosen = select(_DOMAINS.cycle_id, _DOMAINS.domain, *shares).where(_DOMAINS.cycle_id.in_(moments))
        rows = connection.execute(chosen).all()
    points: dict[str, list[Point]] = {}
    for cycle, domain, *values in rows:
        points.setdefault(domain, []).append(Point(moments[cycle], *values))
    return {domain: sorted(found) for domain, found in points.items()}


def _spread(cycle_at: dict[int, int], most: int) -> dict[int, int]:
    """The moment of each chosen cycle. The first and the last are among them."""
    moments = sorted(cycle_at)
    if len(moments) > most:
        first, length = moments[0], moments[-1] - moments[0]
        wanted = (first + length * step // (most - 1) for step in range(most))
        moments = [moments[bisect_left(moments, moment)] for moment in wanted]
    return {cycle_at[moment]: moment for moment in moments}


def last_planning(store: Store, among: int) -> int | None:
    """The number of the newest cycle that planned a change, if one of the last `among` did."""
    recent = select(_CYCLES.id).where(_CYCLES.cluster == store.cluster).order_by(_CYCLES.id.desc())
    planned = tables.plan_changes.c.cycle_id
    with store.database.reading() as connection:
        newest: int | None = connection.scalar(
            select(func.max(planned)).where(planned.in_(recent.limit(among)))
        )
    return newest


def users(store: Store, since: int | None = None) -> set[str]:
    """Of every record, or of those that are open or were last seen from `since` on."""
    everybody = select(_JOBS.user_name).distinct().where(_JOBS.cluster == store.cluster)
    queries = (
        [everybody]
        if since is None
        else [everybody.where(_JOBS.last_time >= since), everybody.where(tables.IS_OPEN)]
    )
    with store.database.reading() as connection:
        return {name for query in queries for name in connection.scalars(query) if name}
