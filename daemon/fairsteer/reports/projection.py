"""How the rest of a period is likely to be shared, and how far off that may be."""

import numpy as np

from fairsteer.control.deviation import Deviation
from fairsteer.model.shares import Vector, mae, normalise, vector, water_fill
from fairsteer.model.times import DAY

_P90 = 1.28
_LASTING = 3 * DAY
"""About how long a swing in a domain's share lasts."""
_DRIFT = 0.1
"""The part of the variance that no length of time averages away."""
_USUAL, _USUAL_WORTH = 0.04, 3 * DAY
"""Until its own windows tell, a share `s` has this times `s (1 - s)` as its variance."""
_OF_TARGET, _COMEBACK = 0.3, 0.1
"""A domain that has had nothing may yet come back, so its target counts toward `s` and toward its pace."""
_MOST_FOLLOWED = 0.8
_SLIGHT = 0.01
"""Where demand is about this near the attainable shares, the past cannot tell which the scheduler follows."""


def foreseen(so_far: Deviation, pace: Vector, asked: Vector) -> Vector:
    """The hours to come. `pace` has those at the recent pace, and `asked` the most that each could use.

    They lie between the pace and what each is due, the nearer to that the more the scheduler has favoured
    targets over demand so far.
    """
    total = min(float(pace.sum()), float(asked.sum()))
    paced = water_fill(total, pace + _COMEBACK * total * so_far.target, asked)
    due = np.maximum(
        water_fill(so_far.total + total, so_far.target, so_far.hours + asked) - so_far.hours, 0.0
    )
    unsteered = mae(normalise(so_far.demand_hours), so_far.attainable)
    followed = _MOST_FOLLOWED * max(unsteered - (so_far.attainable_mae or 0.0), 0.0) / (unsteered + _SLIGHT)
    return vector((1 - followed) * paced + followed * total * normalise(due))


def band(to_come: Vector, target: Vector, windows: Vector, seen: float, paced: float, left: float) -> Vector:
    """The 10th and 90th percentile of each domain's hours to come.

    `windows` has each domain's hours in the last `seen` seconds. The pace is of the last `paced`.
    """
    share, totals = normalise(windows.sum(axis=1)), windows.sum(axis=0)
    own = np.square(windows - np.outer(share, totals)).mean(axis=1) / max(float(totals.mean()), 1e-9) ** 2
    size = (1 - _OF_TARGET) * share + _OF_TARGET * target
    variance = (seen * own + _USUAL_WORTH * _USUAL * size * (1 - size)) / (seen + _USUAL_WORTH)
    kept = _LASTING / (_LASTING + paced) + _LASTING / (_LASTING + left) + _DRIFT
    total = to_come.sum()
    return vector(np.clip(to_come + np.outer([-1, 1], _P90 * np.sqrt(variance * kept) * total), 0.0, total))
