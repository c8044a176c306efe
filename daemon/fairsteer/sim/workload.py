"""Generates a trace with the habits of a real GPU cluster.

Most jobs are short and narrow, while a few long or wide ones hold most of the hours. People submit in
bursts, by day more than by night, and each tenant has busy and quiet spells that last for days.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import Job, Size
from fairsteer.model.shares import Vector, normalise

HOUR = 3_600
DAY = 24 * HOUR
SHORTEST = 60
TIME_LIMITS = tuple(hours * HOUR for hours in (1, 2, 4, 8, 12, 24, 36, 48))
LONGEST = 47 * HOUR
TRIAL_RATE = 0.3
"""The fraction of bursts that are tests or early failures, and last minutes."""
BURST_WORK = 5 * HOUR
"""A burst stops growing at about this much of the whole cluster's time."""
MAX_GPU_DAYS = 2_000_000

_BY_HOUR = np.array([5, 3, 2, 2, 1, 1, 1, 2, 3, 6, 8, 8, 6, 8, 9, 10, 10, 10, 8, 7, 7, 7, 6, 6])
_BY_WEEKDAY = np.array([1.0, 1.1, 1.15, 1.05, 0.95, 0.6, 0.65])


@dataclass(frozen=True)
class Profile:
    runtime: float
    """The median of a production run, in seconds."""
    widths: Mapping[int, float]
    """How often a job asks for each number of GPUs."""


@dataclass(frozen=True)
class Tenant:
    name: str
    accounts: tuple[str, ...]
    share: float
    """Its part of the offered work, as a weight."""
    profile: Profile
    users: int = 6


class _Habits(NamedTuple):
    runtime: float
    widths: list[int]
    odds: Vector
    burst: float
    """The mean number of jobs submitted in one go."""
    padding: float
    """How far the time limit overstates the run time that the user expects."""


class _Run(NamedTuple):
    gpus: int
    runtime: int
    timelimit: int


def generate(
    tenants: Sequence[Tenant], *, cluster: str, gpus: int, start: int, days: float, load: float, seed: int
) -> list[Job]:
    """Unstarted jobs in order of submission, whose work is `load` times what `gpus` can do in `days`."""
    if not (gpus >= 1 and days > 0 and load > 0 and gpus * days * max(load, 1) <= MAX_GPU_DAYS):
        raise InputError(
            f"cannot generate {days} days at load {load} on {gpus} GPUs: "
            f"give numbers above 0 whose product is at most {MAX_GPU_DAYS:,}"
        )
    if seed < 0:
        raise InputError(f"the seed is {seed}: give 0 or more")
    for tenant in tenants:
        if not (tenant.accounts and tenant.profile.widths and tenant.users >= 1 and tenant.share >= 0):
            raise InputError(f"tenant {tenant.name}: give accounts, widths, users and a share of 0 or more")
    work = normalise(np.array([tenant.share for tenant in tenants], dtype=np.float64)) * load * gpus
    jobs: list[Job] = []
    for number, tenant in enumerate(tenants):
        rng = np.random.default_rng([seed, number])
        jobs += _tenant_jobs(rng, tenant, work[number] * days * DAY, gpus, start, days * DAY)
    jobs.sort(key=lambda job: job.submit)
    return [job._replace(cluster=cluster, job_id=str(number)) for number, job in enumerate(jobs, 1)]


def _tenant_jobs(
    rng: np.random.Generator, tenant: Tenant, work: float, gpus: int, start: int, span: float
) -> Iterator[Job]:
    """Each user's work is laid along the tenant's rhythm, so that weeks differ but none is absurd."""
    times, progress = _rhythm(rng, start, span)
    last = start + math.ceil(span) - 1
    for number, budget in enumerate(work * rng.dirichlet(np.full(tenant.users, 3.0))):
        habits = _habits(rng, tenant.profile, gpus)
        user, account = f"{tenant.name}{number + 1:02}", tenant.accounts[number % len(tenant.accounts)]
        done, phase = 0.0, rng.random()
        while runs := _burst(rng, habits, budget - done, gpus * BURST_WORK):
            size = sum(run.gpus * run.runtime for run in runs)
            moment = np.interp((phase + (done + rng.random() * size) / budget) % 1, progress, times)
            done += size
            gaps = rng.exponential(rng.choice([2, 60, 600]), len(runs))
            for run, offset in zip(runs, gaps.cumsum() - gaps[0], strict=True):
                submit = min(int(moment + offset), last)
                yield Job(
                    "",
                    "",
                    submit,
                    account,
                    user,
                    eligible=submit,
                    timelimit=float(run.timelimit),
                    size=Size(gpus=float(run.gpus)),
                    runtime=float(run.runtime),
                )


def _rhythm(rng: np.random.Generator, start: int, span: float) -> tuple[Vector, Vector]:
    """Moments an hour apart, and the fraction of a tenant's work that is submitted by each."""
    times = np.append(np.arange(start, start + span, HOUR, dtype=np.float64), start + span)
    hours = (times[:-1] // HOUR).astype(int)
    weekdays = (hours // 24 + 3) % 7  # The epoch was a Thursday.
    turns = np.arange(start, start + span + 3 * DAY, 3 * DAY)
    spells = np.exp(np.interp(times[:-1], turns, rng.normal(0, 0.35, len(turns))))
    pace = _BY_HOUR[hours % 24] * _BY_WEEKDAY[weekdays] * spells * np.diff(times)
    return times, np.append(0.0, normalise(pace).cumsum())


def _habits(rng: np.random.Generator, profile: Profile, gpus: int) -> _Habits:
    usual = normalise(np.array(list(profile.widths.values()), dtype=np.float64))
    return _Habits(
        runtime=profile.runtime * rng.lognormal(0, 0.4),
        widths=[min(width, max(gpus // 2, 1)) for width in profile.widths],
        odds=normalise(usual * rng.lognormal(0, 0.6, len(usual))),
        burst=rng.uniform(1.2, 4),
        padding=rng.uniform(1.3, 4),
    )


def _burst(rng: np.random.Generator, habits: _Habits, budget: float, most: float) -> list[_Run]:
    """Like jobs with one time limit, within `budget` GPU-seconds. Empty once that is spent."""
    width = habits.widths[rng.choice(len(habits.widths), p=habits.odds)]
    expected = min(habits.runtime * rng.lognormal(0, 1.1), LONGEST)
    typical = 300 * rng.lognormal(0, 1) if rng.random() < TRIAL_RATE else expected
    count = rng.geometric(1 / habits.burst) * (6 if rng.random() < 0.05 else 1)
    count = max(1, min(count, int(most / (width * typical))))
    runtimes = []
    for runtime in np.clip(typical * rng.lognormal(0, 0.3, count), SHORTEST, LONGEST):
        if budget < width * SHORTEST:
            break
        runtimes.append(int(min(runtime, budget / width)))
        budget -= width * runtimes[-1]
    wanted = max([expected * habits.padding, *runtimes])
    limit = next((limit for limit in TIME_LIMITS if limit > wanted), TIME_LIMITS[-1])
    return [_Run(width, runtime, limit) for runtime in runtimes]


PAPER_TENANTS = (
    Tenant(
        "cs",
        ("cs-vision", "cs-language", "cs-systems"),
        44,
        Profile(10 * HOUR, {1: 25, 2: 12, 4: 18, 8: 28, 16: 12, 32: 5}),
        users=18,
    ),
    Tenant(
        "mat",
        ("mat-batteries", "mat-alloys", "mat-polymers"),
        31,
        Profile(14 * HOUR, {1: 12, 2: 15, 4: 33, 8: 30, 16: 10}),
        users=12,
    ),
    Tenant(
        "chem",
        ("chem-catalysis", "chem-dynamics"),
        21,
        Profile(12 * HOUR, {1: 25, 2: 20, 4: 30, 8: 25}),
        users=9,
    ),
    Tenant(
        "fusion",
        ("fusion-plasma", "fusion-walls"),
        13,
        Profile(9 * HOUR, {2: 15, 4: 25, 8: 35, 16: 20, 32: 5}),
    ),
    Tenant("earth", ("earth-climate", "earth-seismic"), 11, Profile(8 * HOUR, {1: 20, 4: 40, 8: 30, 16: 10})),
    Tenant("eng", ("eng-fluids", "eng-structures"), 10, Profile(6 * HOUR, {1: 25, 2: 20, 4: 30, 8: 25})),
)
"""The six domains of the paper, whose target is 39/34/18/6/2/1.

The shares sum to 130, so at a load of 1.3 each is the percentage of the cluster that the domain asks for.
"""

_INSTITUTES = ("university", "national-lab", "polytechnic")
PAPER_ACCOUNTS: AccountTree = dict.fromkeys(_INSTITUTES, "root") | {
    account: _INSTITUTES[number % len(_INSTITUTES)]
    for number, account in enumerate(account for tenant in PAPER_TENANTS for account in tenant.accounts)
}
"""Every domain has accounts in two or three institutes, so none is a subtree."""
