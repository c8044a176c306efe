"""One record is seen many times: waiting, running and ended, in several polls or files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.model.grouping import numbered
from fairsteer.model.jobtable import KEY, NAMES, Indices, JobTable, Mask, as_mask

_STARTED = 1e12


def latest(sightings: JobTable, *, fresh: bool = False) -> JobTable:
    """For each key, the sighting that is furthest on in the job's life, and of equals the last.

    With `fresh`, simply the last.
    """
    if pc.count_distinct(sightings.arrow["job_id"]).as_py() == len(sightings):
        return sightings
    keys, count = numbered(sightings.arrow, KEY)
    if count == len(sightings):
        return sightings
    ended, started = sightings.has("end"), sightings.has("start")
    progress = np.where(ended, np.inf, started * _STARTED + sightings.numbers("elapsed"))
    order = np.argsort(keys if fresh else progress, kind="stable")
    winners = np.zeros(count, dtype=np.intp)
    winners[keys[order]] = order
    # Only the queue tells that a job was blocked, and a job that has left is no longer in it.
    blocked, left_blocked = sightings.flags("blocked"), np.zeros(count, dtype=np.bool_)
    waiting = order[~ended[order]]
    left_blocked[keys[waiting]] = blocked[waiting]
    left_blocked[keys[ended & blocked]] = True
    return sightings.take(winners).replaced(
        blocked=np.where((ended & ~started)[winners], left_blocked, blocked[winners])
    )


def places(wanted: JobTable, among: JobTable) -> Indices:
    """Where in `among` each wanted record's key is, or -1."""
    if not len(wanted) or not len(among):
        return np.full(len(wanted), -1, dtype=np.intp)
    # Nearly always the id alone finds the record.
    by_id = pc.index_in(wanted.arrow["job_id"], among.arrow["job_id"].combine_chunks())
    at: Indices = by_id.fill_null(-1).to_numpy().astype(np.intp)
    mine, theirs = wanted.arrow.select(KEY), among.arrow.select(KEY)
    guess = np.maximum(at, 0)
    same_cluster = as_mask(pc.equal(mine["cluster"], theirs["cluster"].take(pa.array(guess))))
    unsure = (at >= 0) & ~(same_cluster & (wanted.numbers("submit") == among.numbers("submit")[guess]))
    if unsure.any():
        keys, count = numbered(pa.concat_tables([theirs, mine.filter(pa.array(unsure))]), KEY)
        place = np.full(count, -1, dtype=np.intp)
        place[keys[: len(among)]] = np.arange(len(among))
        at[unsure] = place[keys[len(among) :]]
    return at


def differing(one: JobTable, other: JobTable, names: tuple[str, ...] = NAMES) -> Mask:
    """Row by row."""
    differs = np.zeros(len(one), dtype=np.bool_)
    for name in names:
        mine, theirs = one.arrow[name], other.arrow[name]
        if not mine.equals(theirs):
            same = pc.coalesce(pc.equal(mine, theirs), pc.and_(mine.is_null(), theirs.is_null()))
            differs |= ~as_mask(same)
    return differs
