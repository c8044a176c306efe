"""Usage and demand per domain in short windows: the history behind the caps and the estimator."""

from collections.abc import Iterable, Sequence

import numpy as np

from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Flow, Grid
from fairsteer.control.runs import Runs, total_by
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span
from fairsteer.model.windows import Window
from fairsteer.policy.estimator import LONG_JOB, WindowStats
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED

HISTORY = 84
"""How many windows the caps and the estimator look back on: two weeks at the default length."""


def measure_windows(
    pieces: Iterable[tuple[Runs, Matcher]], domains: Sequence[str], span: Span, length: int
) -> list[Window]:
    """One row for each domain, `unassigned` included, in each window from `span.start` on."""
    starts, names = range(span.start, span.end, length), [*domains, UNASSIGNED]
    grid = Grid(Span(span.start, span.start + len(starts) * length), length)
    flow, ended = Flow.empty(grid, len(names)), np.zeros((3, len(names), len(starts)))
    for runs, matcher in pieces:
        domain = domains_of(runs.jobs.arrow, matcher)
        flow.add(runs, domain)
        over = runs.started & (runs.amount > 0) & (runs.gone >= span.start) & (runs.gone < grid.span.end)
        cell = domain[over] * len(starts) + ((runs.gone[over] - span.start) // length).astype(np.intp)
        seconds = runs.seconds[over]
        for total, values in zip(ended, (np.ones(len(cell)), seconds, seconds > LONG_JOB), strict=True):
            total += total_by(cell, vector(values), total.size).reshape(total.shape)
    figures = np.stack([flow.hours, flow.waiting_hours, *ended]).T.tolist()
    return [
        Window(start, start + length, name, hours, waiting, round(jobs), runtime, round(long_jobs))
        for start, row in zip(starts, figures, strict=True)
        for name, (hours, waiting, jobs, runtime, long_jobs) in zip(names, row, strict=True)
    ]


def demand_shares(windows: Sequence[Window], domains: Sequence[str], capacity: float) -> Vector:
    """Windows by domains: what ran or waited, on average, as a share of capacity."""
    asked = [(w.hours + w.waiting_hours) * HOUR / (w.end - w.start) for w in windows]
    return _grid(windows, domains, asked) / max(capacity, 1e-9)


def window_stats(windows: Sequence[Window], domains: Sequence[str]) -> WindowStats:
    return WindowStats(
        jobs=_grid(windows, domains, [w.jobs for w in windows]),
        runtime=_grid(windows, domains, [w.runtime for w in windows]),
        long_jobs=_grid(windows, domains, [w.long_jobs for w in windows]),
        usage=_grid(windows, domains, [w.hours for w in windows]),
    )


def _grid(windows: Sequence[Window], domains: Sequence[str], values: Sequence[float]) -> Vector:
    """Leaves out the windows before anything happened, which are no history."""
    cells = {(window.start, window.domain): value for window, value in zip(windows, values, strict=True)}
    first = min((w.start for w in windows if w.hours or w.waiting_hours), default=np.inf)
    starts = sorted({window.start for window in windows if window.start >= first})
    grid = [[cells.get((start, domain), 0.0) for domain in domains] for start in starts]
    return vector(grid).reshape(len(starts), len(domains))
