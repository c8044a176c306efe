"""Usage and demand per domain in short windows: the history behind the caps and the estimator."""

from collections.abc import Sequence

import numpy as np

from fairsteer.control.deviation import Book
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span
from fairsteer.model.windows import Window
from fairsteer.policy.estimator import LONG_JOB, WindowStats
from fairsteer.policy.schema import UNASSIGNED

HISTORY = 84
"""How many windows the caps and the estimator look back on: two weeks at the default length."""


def measure_windows(book: Book, span: Span, length: int) -> list[Window]:
    """One row for each domain, `unassigned` included, in each window from `span.start` on."""
    runs, rows = book.runs, []
    for start in range(span.start, span.end, length):
        end = start + length
        waited = np.minimum(np.minimum(runs.start, runs.gone), end) - np.maximum(runs.eligible, start)
        waiting = book.total(book.asking * book.width * np.maximum(waited, 0.0) / HOUR)
        ended = runs.started & (runs.amount > 0) & (runs.gone >= start) & (runs.gone < end)
        hours, runtime = book.total(runs.hours(Span(start, end))), book.total(ended * runs.seconds)
        jobs, long_jobs = book.total(ended), book.total(ended & (runs.seconds > LONG_JOB))
        for i, name in enumerate([*book.matcher.domains, UNASSIGNED]):
            used = (float(hours[i]), float(waiting[i]), int(jobs[i]), float(runtime[i]), int(long_jobs[i]))
            rows.append(Window(start, end, name, *used))
    return rows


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
