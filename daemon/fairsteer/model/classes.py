"""The classes of job, and the advice that gives each waiting job one."""

import json
import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

ADVICE = "classes"
"""The name under which the store keeps a `Classes`."""


class JobClass(StrEnum):
    AI = "ai"
    COMPUTE = "compute"
    LIGHT = "light"
    ABNORMAL = "abnormal"


CLASSES = tuple(JobClass)
"""The order of every list of probabilities. A class's place in it is its code."""


class Prediction(NamedTuple):
    job_class: JobClass
    confidence: float
    """The probability of that class."""
    probabilities: tuple[float, ...]

    @classmethod
    def of(cls, probabilities: Sequence[float], job_class: JobClass | None = None) -> "Prediction":
        """The class is the likeliest, unless one is given."""
        chances = tuple(float(p) for p in probabilities)
        if len(chances) != len(CLASSES) or not all(0 <= p <= 1 for p in chances):
            raise ValueError("expected a probability for each class")
        code = CLASSES.index(job_class) if job_class else chances.index(max(chances))
        return cls(CLASSES[code], chances[code], chances)

    @property
    def uncertainty(self) -> float:
        """The entropy, from 0 for certain to 1 for no idea."""
        return -sum(p * math.log(p, len(CLASSES)) for p in self.probabilities if p)


class Classes(NamedTuple):
    jobs: Mapping[str, Prediction] = {}
    """Of waiting jobs, by `QueuedJob.handle`."""
    users: Mapping[str, JobClass] = {}
    """The usual class of each one's recent jobs, where there is one."""
    accounts: Mapping[str, JobClass] = {}

    def to_bytes(self) -> bytes:
        jobs = {
            handle: [found.job_class, *(round(p, 4) for p in found.probabilities)]
            for handle, found in self.jobs.items()
        }
        whole = {"jobs": jobs, "users": dict(self.users), "accounts": dict(self.accounts)}
        return json.dumps(whole, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Classes":
        """What is damaged reads as no advice at all."""
        try:
            whole = json.loads(content)
            return cls(
                {key: Prediction.of(row[1:], JobClass(row[0])) for key, row in whole["jobs"].items()},
                {name: JobClass(usual) for name, usual in whole["users"].items()},
                {name: JobClass(usual) for name, usual in whole["accounts"].items()},
            )
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            return cls()
