"""One domain's use of one short window."""

from typing import NamedTuple


class Window(NamedTuple):
    start: int
    end: int
    domain: str
    hours: float
    waiting_hours: float
    """Size times time, for jobs that were ready and waited."""
    jobs: int
    """Jobs that ended in the window. `runtime` and `long_jobs` are of these."""
    runtime: float
    long_jobs: int
