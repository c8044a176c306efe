"""Accounting records of simulated jobs, one for each run."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fairsteer.model.jobtable import NO_JOBS, Indices, JobTable
from fairsteer.sim.engine import Engine
from fairsteer.sim.jobs import NOT_STARTED, WAITING, Run


def records(
    engine: Engine, jobs: JobTable, ended: Sequence[Run], alive: Indices, *, hindsight: bool = False
) -> JobTable:
    """In order of job number and time. `jobs` gives the names and sizes, with a row for each job number."""
    runs = [*ended, *_open_runs(engine, alive)]
    if not runs:
        return NO_JOBS
    *numbers, states, were_blocked = zip(*runs, strict=True)
    columns = np.array([*numbers, were_blocked], dtype=np.float64)
    columns[3, len(ended) :] = np.nan
    order = columns[0].argsort(kind="stable")
    number, eligible, start, end, submit, blocked = columns[:, order]
    job = number.astype(np.intp)
    unknown = np.isnan(start) | np.isnan(end)
    needed = np.minimum(engine.left[job], engine.limit[job])
    return jobs.take(job).replaced(
        submit=submit,
        eligible=eligible,
        start=start,
        end=end,
        elapsed=np.nan_to_num(np.fmin(end, engine.now) - start),
        state=pa.array(states, pa.string()).take(pa.array(order)),
        runtime=np.where(unknown & hindsight, needed, np.nan),
        blocked=blocked > 0,
    )


def _open_runs(engine: Engine, jobs: Indices) -> list[Run]:
    held = (engine.state[jobs] != WAITING) | engine.at_site_limit(jobs)
    columns = (jobs, engine.eligible[jobs], engine.start[jobs], engine.submit[jobs], held)
    return [
        Run(job, eligible, None, engine.now, submit, "PENDING", blocked)
        if start == NOT_STARTED
        else Run(job, eligible, start, engine.now, submit, "RUNNING")
        for job, eligible, start, submit, blocked in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
