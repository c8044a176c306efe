"""A trace as the engine needs it: checked, in whole numbers, and in order of eligibility."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairsteer.errors import InputError
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY

Integers = NDArray[np.int64]
PARTITION, QOS = "gpu", "normal"
"""For jobs that name none."""
UNLIMITED = 365 * DAY
"""The time limit of a job that has none, as in Slurm's backfill, and the longest of any."""
NEVER = 2**62
_AMOUNTS = {"runtime": "run time", "timelimit": "time limit", "gpus": "GPUs", "nodes": "nodes"}


class Association(NamedTuple):
    user: str
    account: str
    partition: str
    qos: str


class Trace:
    """A job's number is its row in `table` and its place in each column."""

    def __init__(self, jobs: JobTable, start: int) -> None:
        """A job from before `start` becomes eligible then."""
        _check(jobs)
        eligible = np.maximum(np.fmax(jobs.numbers("submit"), jobs.numbers("eligible")), start)
        self.rows = np.argsort(eligible, kind="stable")
        """Each job's row in the table that was given."""
        jobs = jobs.take(self.rows).compact()
        self.table = jobs.replaced(
            partition=_named(jobs.arrow["partition"], PARTITION), qos=_named(jobs.arrow["qos"], QOS)
        )
        self.submit = _whole(jobs.numbers("submit"))
        self.eligible = _whole(eligible[self.rows])
        self.cancelled = np.maximum(_whole(jobs.numbers("end", NEVER)), self.eligible)
        self.runtime = _whole(jobs.numbers("runtime"))
        limit = _whole(jobs.numbers("timelimit", 0))
        self.limit = np.where(limit > 0, np.minimum(limit, UNLIMITED), UNLIMITED)
        self.gpus = _whole(jobs.numbers("gpus"))
        self.nodes = _whole(jobs.numbers("nodes"))
        groups = grouped(self.table.arrow, *Association._fields)
        self.association = groups.of_row
        self.associations = [Association(*key) for key in groups.tuples()]

    def __len__(self) -> int:
        return len(self.table)


def _whole(values: NDArray[np.float64]) -> Integers:
    return np.ceil(values).astype(np.int64)


def _named(names: pa.ChunkedArray, default: str) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(names, ""), default, names)


def _check(jobs: JobTable) -> None:
    if not (known := jobs.has("runtime")).all():
        raise InputError(f"trace job {jobs[int(known.argmin())].job_id} has no run time: give one in seconds")
    for name, what in _AMOUNTS.items():
        values = jobs.numbers(name, 0) if name == "timelimit" else jobs.numbers(name)
        if not (good := (values >= 0) & (values < 2**40)).all():
            row = int(good.argmin())
            raise InputError(
                f"trace job {jobs[row].job_id} has {values[row]} as its {what}: give a number from 0 up"
            )
    ids = grouped(jobs.arrow, "job_id")
    if len(ids) < len(jobs):
        row = int((ids.of_row != np.arange(len(jobs))).argmax())
        raise InputError(f"the trace has job {jobs[row].job_id} twice: give each job an id of its own")
