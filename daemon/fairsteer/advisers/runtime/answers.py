"""The predictions for the queue, as the store keeps them. Reading them needs no model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.bundle import Bundle, Damaged, unpack
from fairsteer.control.foresight import FRESH, LEVELS
from fairsteer.model.advice import Advice
from fairsteer.model.shares import Vector

RUN_TIMES, MODEL = "run_times", "run_time_model"
"""The names of the two pieces of advice."""
_KIND = "predicted run times"


class Answers(NamedTuple):
    ids: Sequence[str]
    run_times: Vector
    """Jobs by `LEVELS`."""

    def packed(self) -> bytes:
        return Bundle(_KIND, {"ids": list(self.ids)}, {"seconds": self.run_times.astype(np.float32)}).packed()

    @classmethod
    def of(cls, advice: Advice | None, now: int) -> "Answers | None":
        """None unless they are whole and fresh."""
        if advice is None or abs(now - advice.made) > FRESH:
            return None
        try:
            bundle = unpack(advice.content, _KIND)
            ids, seconds = [*map(str, bundle.facts["ids"])], bundle.arrays["seconds"].astype(np.float64)
        except (Damaged, KeyError, TypeError):
            return None
        return cls(ids, seconds) if seconds.shape == (len(ids), len(LEVELS)) else None

    def of_jobs(self, ids: Sequence[str]) -> Vector:
        """NaN for a job that has none."""
        rows = {job_id: row for row, job_id in enumerate(self.ids)}
        padded = np.vstack([self.run_times, np.full(len(LEVELS), np.nan)])
        return padded[np.array([rows.get(job_id, -1) for job_id in ids], np.intp)]
