"""Why sreport and the job records may differ, as far as the records show it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.jobs import AMOUNT_OF, RESERVATION, Resource
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import listed
from fairsteer.model.times import Span

_NOTABLE = 0.1


@dataclass(frozen=True)
class Cause:
    kind: str
    """A stable name, for scripts."""
    message: str
    sreport_more: float = 0.0
    """The most seconds that it can add to sreport's side."""
    sreport_less: float = 0.0

    def fits(self, excess: float) -> bool:
        """Whether it works in the direction of sreport's `excess`, and is large enough to matter."""
        return (self.sreport_more if excess > 0 else self.sreport_less) >= _NOTABLE * abs(excess)


def causes_in(jobs: JobTable, resource: Resource, span: Span) -> dict[str, list[Cause]]:
    """By account."""
    amount, start, end = (jobs.numbers(name) for name in (AMOUNT_OF[resource], "start", "end"))
    elapsed, suspended, limit = (jobs.numbers(name) for name in ("elapsed", "suspended", "timelimit"))
    stop = np.where(np.isnan(end), math.inf, end)
    within = amount * (np.minimum(stop, span.end) - np.maximum(start, span.start))
    past_limit = amount * (span.end - np.maximum(start + limit + suspended, span.start))
    runaway = np.where(np.isnan(end) & (limit > 0) & (elapsed > limit), past_limit, 0.0)
    reserved = np.where(jobs.among("state", [RESERVATION]), within, 0.0)
    in_reservation = np.where(~jobs.among("reservation", [""]) & (within > 0), math.inf, 0.0)
    paused = np.where(within > 0, amount * np.fmax(suspended, end - start - elapsed), 0.0)
    on_an_edge = (start < span.start) | (stop > span.end)
    never_eligible = np.where(jobs.has("eligible"), 0.0, within)

    found = defaultdict[str, list[Cause]](list)
    for account, ids, most in _by_account(jobs, runaway, "job_id"):
        said = f"runaway job {ids}: sreport counts it without end, and fairsteer up to its time limit"
        found[account].append(Cause("runaway", said, most))
    for account, names, most in _by_account(
        jobs, np.where(reserved > 0, reserved, in_reservation), "reservation"
    ):
        said = f"reservation {names}: sreport also charges the time that it stood idle"
        found[account].append(Cause("reservation", said, most))
    if resource == "cpu":
        for account, ids, most in _by_account(jobs, paused * on_an_edge, "job_id"):
            said = f"job {ids} crosses an end of the range, and its record does not say when it was suspended"
            found[account].append(Cause("suspension", said, most, most))
    else:
        for account, ids, most in _by_account(jobs, paused, "job_id"):
            said = f"job {ids} was suspended; sreport charges that time for all but CPUs, and fairsteer never"
            found[account].append(Cause("suspension", said, most))
    for account, ids, most in _by_account(jobs, never_eligible, "job_id"):
        said = f"job {ids} ran with no eligible time, and sreport leaves such a job out"
        found[account].append(Cause("never-eligible", said, sreport_less=most))
    return found


def _by_account(jobs: JobTable, seconds: NDArray[np.float64], label: str) -> Iterator[tuple[str, str, float]]:
    chosen = seconds > 0
    some, parts = jobs.where(chosen), defaultdict[str, list[tuple[float, str]]](list)
    for account, name, part in zip(some.texts("account"), some.texts(label), seconds[chosen], strict=True):
        parts[account].append((float(part), name))
    for account, items in parts.items():
        names = dict.fromkeys(name for _, name in sorted(items, reverse=True))
        yield account, listed(names, 3), sum(part for part, _ in items)
