"""From the records of files or a store to the series that are forecast."""

from collections.abc import Sequence

from fairsteer.advisers.forecast.jobs import History, Source, history_of
from fairsteer.control.meter import Meter
from fairsteer.model.jobs import Resource
from fairsteer.model.times import DAY, Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.reports.records import Records, dropped_before
from fairsteer.settings.advisers.forecast import Forecast


def history_until(
    end: int,
    clusters: Sequence[Records],
    policy: Policy | None,
    settings: Forecast,
    resource: Resource = "gpu",
) -> History:
    """By the domains of `policy`, or without one, by account."""
    began = min((_beginning(records, end) for records in clusters), default=end)
    span = Span(min(max(end - settings.history, began, dropped_before(clusters)), end - settings.step), end)
    sources = (
        Source(records.overlapping(span), Meter.of(policy, records.cluster), Matcher(policy, records.tree()))
        if policy
        else Source(records.overlapping(span), Meter(resource))
        for records in clusters
    )
    gaps = [gap for records in clusters for gap in records.activity().gaps() if gap.end <= end]
    return history_of(sources, span, settings.step, gaps)


def last_submission(clusters: Sequence[Records]) -> int | None:
    """After it, a trace shows only the jobs that were left, which is no picture of demand."""
    days = [(records, max(days)) for records in clusters if (days := +records.activity().submitted)]
    pieces = (jobs for records, day in days for jobs in records.overlapping(Span(day, day + DAY)) if jobs)
    return max((int(jobs.numbers("submit").max()) for jobs in pieces), default=None)


def _beginning(records: Records, end: int) -> int:
    """A dump also holds long jobs that came well before its start, but none that ended before it."""
    extent = records.extent()
    ended = (day for day in +records.activity().ended if day < end)
    return max(extent.start, min(ended, default=0)) if extent else end
