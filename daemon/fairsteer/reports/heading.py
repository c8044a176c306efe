"""Where each domain is heading in a period that is open, and whether its target can still be reached."""

from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.deviation import judge
from fairsteer.control.flow import Flow, Grid
from fairsteer.control.levers.choose import hard_ceilings
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, Span, iso
from fairsteer.policy.targets import shares_of
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.foresight import Foresight
from fairsteer.reports.model import Heading, Outlook, Prospect
from fairsteer.reports.projection import band, foreseen
from fairsteer.reports.report import tidy

_RECENT = 7 * DAY
_WINDOW, _SWINGS = 4 * HOUR, 14 * DAY
"""The band rests on how shares have varied between such windows, over this long."""
_ALL_BUT_OVER = 0.002
_NEAR = 0.01
"""How far from its target a domain may end and be on course. For a small target, a tenth of that."""


def outlook_of(
    books: Books, capacity: float, foresight: Foresight | None = None, flow: Flow | None = None
) -> Outlook | None:
    """Of the period that holds `as_of`. None until something has been delivered, and in its last moments.

    A `flow` of that period, if one is at hand, saves reading its records again.
    """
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
    ceilings = hard_ceilings(term.policy, targets)
    most = room * vector([ceilings.get(name, 1.0) for name in targets])
    demand = np.maximum(recent.demand_hours * times, sum(book.queued(left) for book in clusters))
    could_use = foresight.could_use if foresight else {}
    if forecast := could_use.keys() == targets.keys():
        demand = np.maximum(vector([could_use[name] for name in targets]) - so_far.hours, 0.0)
        to_come = foreseen(so_far, to_come, np.minimum(demand, most))
    final = so_far.total + to_come.sum()
    windows, seen = _windows(books, term, flow)
    low, high = (so_far.hours + band(to_come, so_far.target, windows, seen, lately.seconds, left)) / final
    # What a hard ceiling keeps from a domain goes to the others, as far as they have been taking it.
    others = np.minimum(room - most, to_come.sum() - to_come)
    heading, best = (so_far.hours + to_come) / final, (so_far.hours + most) / (so_far.total + most + others)
    columns = (
        so_far.target,
        so_far.delivered,
        heading,
        low,
        np.minimum(high, np.maximum(best, heading)),
        best,
        np.maximum(so_far.target * final - so_far.hours, 0.0),
        demand,
        so_far.hours / (so_far.total + room),
    )
    headings = [_heading(name, *map(tidy, row)) for name, *row in zip(targets, *columns, strict=True)]
    zone = ZoneInfo(term.policy.timezone)
    start, end, since = (iso(moment, zone) for moment in (*term.span, lately.start))
    crowding = foresight.crowding if foresight else None
    return Outlook(start, end, left, since, headings, "forecast" if forecast else "pace", crowding)


def _windows(books: Books, term: Term, flow: Flow | None) -> tuple[Vector, int]:
    """The hours of the period's last windows, without one that has only begun, and how long those are."""
    now, start = books.as_of.moment, term.span.start
    first = max(now - _SWINGS, books.extent.start if books.extent else start, start)
    since = start + (min(first, now - 1) - start) // _WINDOW * _WINDOW
    if not (flow and flow.grid == Grid(Span(start, now), _WINDOW)):
        flow = books.flow(term.policy, Grid(Span(since, now), _WINDOW))
    skipped = (since - flow.grid.span.start) // _WINDOW
    count = max((now - since) // _WINDOW, 1)
    return flow.hours[:-1, skipped : skipped + count], min(count * _WINDOW, now - since)


def _heading(name: str, *figures: float) -> Heading:
    target, delivered, heading, low, high, best, needed, demand, least = figures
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
    miss = high < target - near
    return Heading(
        name, target, delivered, heading, low, high, best, needed, demand, reachable, prospect, miss
    )
