"""What both sides of the fidelity benchmark are given: a cluster, a policy, settings and jobs."""

import math
import os
import random
from typing import NamedTuple

from fairsteer.model.times import iso

NODES, GPUS_PER_NODE = 12, 8
GPUS = NODES * GPUS_PER_NODE
HORIZON = int(os.environ.get("FIDELITY_SECONDS", 300))
"""Seconds from the first moment at which a job can come to the last that counts."""
CALC_PERIOD = 60
"""The shortest that Slurm allows."""
LEAD_IN = 20
"""Seconds from one of Slurm's priority calculations to the start of the workload."""
TARGET = {"ai": 40, "mat": 25, "chem": 20, "bio": 10, "earth": 5}
DEMAND = {"ai": 42, "mat": 27, "chem": 22, "bio": 30, "earth": 30}
"""In percent of the cluster. Each asks for more than its target, and the two smallest for far more."""
WIDTHS = {1: 45, 2: 25, 4: 17, 8: 10, 16: 3}
"""The percentage of jobs with each number of GPUs."""
RUNTIMES = (10, 40)
OVERSTATED = (1.5, 6)
PATIENCE = 30
"""Seconds until a waiting job gives up."""


class Request(NamedTuple):
    submit: int
    domain: str
    gpus: int
    runtime: int
    minutes: int
    """The time limit."""


class Ran(NamedTuple):
    """What became of a request, in seconds from the start of the workload. None is for not yet."""

    submit: int
    start: int | None
    end: int | None


def workload(seed):
    """In order of arrival."""
    draw, jobs = random.Random(seed), []
    for domain, percent in DEMAND.items():
        left = percent / 100 * GPUS * HORIZON
        while left > 0:
            (gpus,) = draw.choices(list(WIDTHS), list(WIDTHS.values()))
            runtime = draw.randint(*RUNTIMES)
            minutes = math.ceil(runtime * draw.uniform(*OVERSTATED) / 60)
            jobs.append(Request(draw.randrange(HORIZON), domain, gpus, runtime, minutes))
            left -= gpus * runtime
    draw.shuffle(jobs)
    return sorted(jobs, key=lambda job: job.submit)


def policy(begin):
    """For a workload that starts at `begin`, and lies within one period."""
    return {
        "version": 1,
        "period": {"length": "1d", "start": iso(begin - LEAD_IN)},
        "domains": {name: {"share": share, "accounts": [name]} for name, share in TARGET.items()},
    }


def configuration(cluster, **reach):
    """The defaults, but for a cycle that suits jobs this short."""
    return {
        "mode": "enforce",
        "cycle": "10s",
        "clusters": {cluster: {"levers": ["account_priority"], **reach}},
    }
