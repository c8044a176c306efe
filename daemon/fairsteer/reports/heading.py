"""Where each domain is heading in a period that is open, and whether its target can still be reached."""

from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.deviation import judge
from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.model.shares import vector
from fairsteer.model.times import DAY, HOUR, Span, iso
from fairsteer.policy.targets import shares_of
from fairsteer.reports.books import Books
from fairsteer.reports.model import Heading, Outlook, Prospect
from fairsteer.reports.report import tidy

_RECENT = 7 * DAY
_ALL_BUT_OVER = 0.002
_NEAR = 0.01
"""How far from its target a domain may end and be on course. For a small target, a tenth of that."""


def outlook_of(books: Books, capacity: float) -> Outlook | None:
    """Of the period that holds `as_of`. None until something has been delivered, and in its last moments."""
    now = books.as_of.moment
    term = books.timeline.term_at(now)
    targets, left = books.targets(term), term.span.end - now
    clusters = books.of(term.policy, term.span)
    so_far = judge(clusters, shares_of(targets))
    if not so_far.total or not books.extent or left < _ALL_BUT_OVER * term.span.seconds:
        return None
    lately = Span(max(term.span.start, now - _RECENT, books.extent.start), now)
    recent = judge(books.of(term.policy, lately), so_far.target)
    times = left / max(lately.seconds, 1)
    to_come, room = recent.hours * times, capacity * left / HOUR
    if to_come.sum() > room:
        to_come *= room / to_come.sum()
    final = so_far.total + to_come.sum()
    ceilings = hard_ceilings(term.policy, targets)
    most = room * vector([ceilings.get(name, 1.0) for name in targets])
    # What a hard ceiling keeps from a domain goes to the others, as far as they have been taking it.
    others = np.minimum(room - most, to_come.sum() - to_come)
    queued = sum(book.queued(left) for book in clusters)
    columns = (
        so_far.target,
        so_far.delivered,
        (so_far.hours + to_come) / final,
        (so_far.hours + most) / (so_far.total + most + others),
        np.maximum(so_far.target * final - so_far.hours, 0.0),
        np.maximum(recent.demand_hours * times, queued),
        so_far.hours / (so_far.total + room),
    )
    headings = [_heading(name, *map(tidy, row)) for name, *row in zip(targets, *columns, strict=True)]
    zone = ZoneInfo(term.policy.timezone)
    return Outlook(
        iso(term.span.start, zone), iso(term.span.end, zone), left, iso(lately.start, zone), headings
    )


def _heading(name: str, *figures: float) -> Heading:
    target, delivered, heading, best, needed, demand, least = figures
    near = min(_NEAR, target / 10)
    reachable = best >= target - 1e-9
    prospect: Prospect
    if not reachable:
        prospect = "out_of_reach"
    elif abs(heading - target) <= near:
        prospect = "on_course"
    elif heading > target:
        prospect = "overshot" if least > target else "ahead"
    else:
        prospect = "within_reach" if demand >= needed else "needs_demand"
    return Heading(name, target, delivered, heading, best, needed, demand, reachable, prospect)
