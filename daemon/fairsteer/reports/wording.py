"""Dates and amounts as a committee reads them."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta

from fairsteer.model.text import listed
from fairsteer.reports.model import Heading, Prospect

_MONTHS = "January February March April May June July August September October November December"
PROSPECTS: dict[Prospect, str] = {
    "on_course": "Yes, it is on course",
    "ahead": "Yes, it is heading above it",
    "overshot": "It has already passed it",
    "within_reach": "Yes, if its work is served",
    "needs_demand": "Only if it asks for more",
    "out_of_reach": "No",
}
"""Whether a domain can still reach its target."""
BASES = {"pace": "at the recent pace", "forecast": "by the forecast"}


def likely(heading: Heading) -> str:
    return f"{100 * heading.low_share:.1f} to {heading.high_share:.1%}"


def show_date(moment: str) -> str:
    """From ISO 8601, with the time unless it is midnight."""
    at = datetime.fromisoformat(moment)
    return _day(at) if at.time() == time() else f"{_day(at)}, {_clock(at)}"


def show_range(start: str, end: str) -> str:
    """Whole days are named from the first to the last, both included."""
    first, after = datetime.fromisoformat(start), datetime.fromisoformat(end)
    if first.time() != time() or after.time() != time() or after <= first:
        if first.date() == after.date():
            brief = timedelta(0) < after - first < timedelta(minutes=1)
            clock = "%H:%M:%S" if brief else "%H:%M"
            return f"{_day(first)}, {first:{clock}} to {after:{clock}}"
        return f"{show_date(start)} to {show_date(end)}"
    last = after - timedelta(days=1)
    if first.date() == last.date():
        return _day(first)
    words = 3 if first.year != last.year else 2 if first.month != last.month else 1
    return f"{' '.join(_day(first).split()[:words])} to {_day(last)}"


def opening(dates: str) -> str:
    """A range from `show_range`, to begin a sentence. `From` one day would read as `ever since`."""
    return f"From {dates}" if " to " in dates else f"On {dates}"


def _day(at: datetime) -> str:
    return f"{at.day} {_MONTHS.split()[at.month - 1]} {at.year}"


def _clock(at: datetime) -> str:
    return at.strftime("%H:%M")


def rounded(hours: float) -> str:
    """With no more digits than a reader can use."""
    size = abs(hours)
    if size >= 100 or not size:
        return f"{hours + 0.0:,.0f}"
    return f"{hours:.1f}" if size >= 1 else f"{hours:.2g}" if size >= 0.001 else f"{hours:.4f}"


def in_points(gap: float) -> str:
    return f"{100 * abs(gap):.1f} points"


def joined(names: Iterable[str], most: int = 4) -> str:
    """As in a sentence: `a, b and c`."""
    items = list(names)
    if len(items) > most:
        return listed(items, most - 1)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def things(resource: str) -> str:
    return {"gpu": "GPUs", "cpu": "CPUs", "node": "nodes"}.get(resource, "billing units")
