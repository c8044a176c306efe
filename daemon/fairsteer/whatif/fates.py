"""What became of each job of a trial, which may have had several runs."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from fairsteer.control.runs import total_by
from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector
from fairsteer.whatif.trial import Replay, Trial


@dataclass(frozen=True)
class Fates:
    """Columns in the order of the trial's jobs. Each job is under exactly one of the masks."""

    start: Vector
    """Of its last run. NaN for a job that never ran."""
    end: Vector
    """NaN for a job that did not finish."""
    waited: Vector
    """All its time in the queue while eligible, whether or not a run followed."""
    finished: Mask
    too_wide: Mask
    cancelled: Mask
    gave_up: Mask


def fates_of(trial: Trial, replay: Replay) -> Fates:
    records, count = replay.records, len(trial.jobs)
    ids = trial.jobs.arrow["job_id"].combine_chunks()
    job = pc.index_in(records.arrow["job_id"], ids).to_numpy().astype(np.intp)
    start, end = records.numbers("start"), records.numbers("end")

    def latest(values: Vector) -> Vector:
        result = np.full(count, np.nan)
        np.fmax.at(result, job, values)
        return result

    left = np.where(records.has("start"), start, records.numbers("end", records.last.max()))
    waited = total_by(job, np.fmax(left - records.numbers("eligible"), 0.0), count)
    finished = total_by(job, ~records.has("start"), count) == 0
    too_wide = total_by(job, records.flags("blocked") & ~records.has("start"), count) > 0
    cancelled = ~finished & ~too_wide & (latest(end) >= trial.jobs.numbers("end"))
    gave_up = ~finished & ~too_wide & ~cancelled
    ended = np.where(finished, latest(end), np.nan)
    return Fates(latest(start), ended, waited, finished, too_wide, cancelled, gave_up)
