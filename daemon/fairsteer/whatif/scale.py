"""The same jobs at another load, or at other dates."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairsteer.errors import InputError
from fairsteer.model.grouping import numbered
from fairsteer.model.jobtable import Indices, JobTable

MAX_JOBS = 5_000_000


def check_count(jobs: float, fix: str) -> None:
    if jobs > MAX_JOBS:
        raise InputError(f"a replay takes at most {MAX_JOBS:,} jobs, and this has {jobs:,.0f}; {fix}")


def shifted(jobs: JobTable, seconds: int) -> JobTable:
    return jobs.replaced(**{name: jobs.numbers(name) + seconds for name in ("submit", "eligible", "end")})


def on_fewest_nodes(jobs: JobTable, gpus_per_node: int) -> JobTable:
    """For the jobs that have no node count."""
    nodes = jobs.numbers("nodes")
    return jobs.replaced(nodes=np.where(nodes > 0, nodes, np.ceil(jobs.numbers("gpus") / gpus_per_node)))


def loaded(jobs: JobTable, load: float, seed: int) -> JobTable:
    """`load` times as many jobs, each at its own time, so that bursts grow or shrink where they are.

    Each account's jobs are put in order of size, and copied or dropped at even steps through that order.
    A plain random choice would often miss, or double, the few jobs that hold most of an account's hours.
    """
    if load == 1:
        return jobs
    check_count(len(jobs) * load, "lower --load")
    random = np.random.default_rng(seed)
    account, accounts = numbered(jobs.arrow, ["account"])
    size = jobs.numbers("gpus") * jobs.numbers("runtime")
    order = np.lexsort((random.random(len(jobs)), size, account))
    place, phase = np.arange(len(jobs)), random.random(accounts)[account[order]]
    copies = np.empty(len(jobs), dtype=np.intp)
    copies[order] = np.floor((place + 1) * load + phase) - np.floor(place * load + phase)
    if not copies.any():
        raise InputError(f"--load {load:g} leaves no job; raise it")
    return repeated(jobs, copies)


def repeated(jobs: JobTable, copies: Indices) -> JobTable:
    """Each job as often as `copies` says. An id that is taken gets `#2`, `#3` and so on after it."""
    jobs = jobs.take(np.repeat(np.arange(len(jobs)), copies))
    if pc.count_distinct(jobs.arrow["job_id"]).as_py() == len(jobs):
        return jobs
    ids = jobs.texts("job_id")
    taken, uses = set(ids), dict[str, int]()
    for place, own in enumerate(ids):
        uses[own] = uses.get(own, 0) + 1
        if uses[own] > 1:
            while (name := f"{own}#{uses[own]}") in taken:
                uses[own] += 1
            ids[place] = name
    return jobs.replaced(job_id=pa.array(ids, pa.string()))
